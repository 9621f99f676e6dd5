; Shared by Setup.exe and the launcher. exe.py passes the defines.

; Only Debian's NSIS has 64-bit stubs. They let a wine without 32-bit support run the result.
!if /FileExists "${NSISDIR}/Stubs/zlib-amd64-unicode"
  Target amd64-unicode
!else
  Target x86-unicode
!endif

Name "${NAME}"
OutFile "${OUT}"
ManifestDPIAware true

!macro AddVersionInfo DESCRIPTION
  VIProductVersion "${VERSION}.0"
  VIAddVersionKey ProductName "${NAME}"
  VIAddVersionKey FileDescription "${DESCRIPTION}"
  VIAddVersionKey FileVersion "${VERSION}"
  VIAddVersionKey CompanyName "The ${NAME} authors"
  VIAddVersionKey LegalCopyright "The ${NAME} authors, MIT licence"
!macroend

!ifdef SIGN
  !finalize '${SIGN} "%1"' = 0
  !uninstfinalize '${SIGN} "%1"' = 0
!endif
