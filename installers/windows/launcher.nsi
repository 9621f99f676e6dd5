; "PDPrior Cam.exe": gives the app its name and icon in Windows' lists, and starts it with no console.
!include common.nsh
!include FileFunc.nsh
!include LogicLib.nsh
!insertmacro AddVersionInfo "${NAME}"
Icon "${ICON}"
RequestExecutionLevel user
SilentInstall silent

Section
  ${GetParameters} $0
  ${If} $0 == "--login"
    Exec '"$EXEDIR\${RUNTIME}\pythonw.exe" "$EXEDIR\${RUNTIME}\login.py"'
  ${Else}
    Exec '"$EXEDIR\${RUNTIME}\pythonw.exe" -m app $0'
  ${EndIf}
SectionEnd
