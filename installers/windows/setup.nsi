; Setup.exe. /S installs silently, and /D=DIRECTORY, as the last argument, sets the destination.
!include common.nsh
SetCompressor ${COMPRESSOR}
!include LogicLib.nsh
!include MUI2.nsh
!include WinVer.nsh
!include x64.nsh
!insertmacro AddVersionInfo "${NAME} Setup"
RequestExecutionLevel admin
BrandingText "${NAME} ${VERSION}"

!define CLASSES "Software\Classes\CLSID"
!define WINDOWS "Software\Microsoft\Windows\CurrentVersion"
!define UNINSTALL_KEY "${WINDOWS}\Uninstall\${NAME}"
!define LAUNCHER "$INSTDIR\${NAME}.exe"
!define PYTHON "$INSTDIR\${RUNTIME}\python.exe"

!define MUI_ICON "${ICON}"
!define MUI_UNICON "${ICON}"
!define MUI_FINISHPAGE_TEXT 'In your meeting app, choose the camera "${NAME}".$\r$\n$\r$\n\
  If that app is open now, restart it so that it sees the new camera.'
!define MUI_FINISHPAGE_RUN
!define MUI_FINISHPAGE_RUN_FUNCTION StartApp
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

Var StopExitCode

!macro StopApp
  ${If} ${FileExists} "${PYTHON}"
    DetailPrint "Closing ${NAME}"
    nsExec::Exec '"${PYTHON}" "$INSTDIR\${RUNTIME}\stop.py"'
    Pop $StopExitCode
    ClearErrors
    ; Fails while any process of the app runs. The installed release may have another Python version.
    Delete "$INSTDIR\${RUNTIME}\python3??.dll"
    ${If} ${Errors}
      Abort "${NAME} is still running. Quit it, or restart the computer, and try again."
    ${EndIf}
  ${EndIf}
!macroend

; A DLL that a meeting app has loaded can be renamed but not deleted. Rename it first, so that the
; deletion scheduled for the next boot does not remove a filter that is installed before then.
!macro RemoveFilter BITS
  Delete "$INSTDIR\UnityCaptureFilter${BITS}.dll"
  ${If} ${FileExists} "$INSTDIR\UnityCaptureFilter${BITS}.dll"
    GetTempFileName $0 $INSTDIR
    Delete $0
    Rename "$INSTDIR\UnityCaptureFilter${BITS}.dll" $0
    Delete /REBOOTOK $0
    SetRebootFlag false
  ${EndIf}
!macroend

; Writes the registry keys for a dedicated slot. regsvr32 would overwrite slot 0, which other
; products use, and regsvr32 /u would remove every slot.
!macro RegisterFilter BITS
  SetRegView ${BITS}
  !define /redef CLASS "${CLASS${BITS}}"
  WriteRegStr HKLM "${CLASSES}\${CLASS}" "" "${NAME}"
  WriteRegStr HKLM "${CLASSES}\${CLASS}\InprocServer32" "" "$INSTDIR\UnityCaptureFilter${BITS}.dll"
  WriteRegStr HKLM "${CLASSES}\${CLASS}\InprocServer32" ThreadingModel Both
  WriteRegStr HKLM "${CLASSES}\${CAMERAS}\${CLASS}" CLSID "${CLASS}"
  WriteRegStr HKLM "${CLASSES}\${CAMERAS}\${CLASS}" FriendlyName "${NAME}"
  WriteRegStr HKLM "${CLASSES}\${CAMERAS}\${CLASS}" DevicePath "pdprior:cam"
  WriteRegBin HKLM "${CLASSES}\${CAMERAS}\${CLASS}" FilterData ${FILTER_DATA}
!macroend

!macro UnregisterFilter BITS
  SetRegView ${BITS}
  DeleteRegKey HKLM "${CLASSES}\${CAMERAS}\${CLASS${BITS}}"
  DeleteRegKey HKLM "${CLASSES}\${CLASS${BITS}}"
!macroend

Function .onInit
  ${IfNot} ${RunningX64}
  ${OrIfNot} ${AtLeastWin10}
    MessageBox MB_ICONSTOP "${NAME} needs 64-bit Windows 10 or later." /SD IDOK
    Abort
  ${EndIf}
  ${If} ${IsNativeARM64}
    MessageBox MB_ICONEXCLAMATION|MB_OKCANCEL 'This computer has an ARM processor. Only x64 and \
      x86 meeting apps can list the camera "${NAME}"; native ARM64 apps cannot.' /SD IDOK IDOK +2
    Abort
  ${EndIf}
  SetRegView 64
  ReadRegStr $0 HKLM "${UNINSTALL_KEY}" InstallLocation
  ${If} $0 != ""
    StrCpy $INSTDIR $0 ; upgrade in the same directory, or the old copy would be orphaned
  ${ElseIf} $INSTDIR == ""
    StrCpy $INSTDIR "$PROGRAMFILES64\${NAME}"
  ${EndIf}
FunctionEnd

; Through Explorer, so that the app runs as the user and not with Setup's elevation.
Function StartApp
  Exec '"$WINDIR\explorer.exe" "${LAUNCHER}"'
FunctionEnd

Section
  SetShellVarContext all
  !insertmacro StopApp
  RMDir /r "$INSTDIR\${RUNTIME}"
  !insertmacro RemoveFilter 32
  !insertmacro RemoveFilter 64

  SetOutPath $INSTDIR
  ClearErrors
  File /r "${PAYLOAD}\*"
  WriteUninstaller "$INSTDIR\Uninstall.exe"
  ${If} ${Errors}
    Abort "Some files could not be written. Restart the computer and run Setup again."
  ${EndIf}

  !insertmacro RegisterFilter 32
  !insertmacro RegisterFilter 64
  CreateShortcut "$SMPROGRAMS\${NAME}.lnk" "${LAUNCHER}"

  ; HKLM, because the administrator who approved Setup may not be the user who started it.
  WriteRegStr HKLM "${WINDOWS}\Run" "${NAME}" '"${LAUNCHER}" --login'
  WriteRegStr HKLM "${UNINSTALL_KEY}" DisplayName "${NAME}"
  WriteRegStr HKLM "${UNINSTALL_KEY}" DisplayVersion "${VERSION}"
  WriteRegStr HKLM "${UNINSTALL_KEY}" DisplayIcon "${LAUNCHER}"
  WriteRegStr HKLM "${UNINSTALL_KEY}" Publisher "The ${NAME} authors"
  WriteRegStr HKLM "${UNINSTALL_KEY}" InstallLocation $INSTDIR
  WriteRegStr HKLM "${UNINSTALL_KEY}" UninstallString '"$INSTDIR\Uninstall.exe"'
  WriteRegStr HKLM "${UNINSTALL_KEY}" QuietUninstallString '"$INSTDIR\Uninstall.exe" /S'
  WriteRegDWORD HKLM "${UNINSTALL_KEY}" EstimatedSize ${SIZE_KIB}
  WriteRegDWORD HKLM "${UNINSTALL_KEY}" NoModify 1
  WriteRegDWORD HKLM "${UNINSTALL_KEY}" NoRepair 1

  ${If} ${Silent}
  ${AndIf} $StopExitCode == ${EXIT_WAS_RUNNING}
    Call StartApp
  ${EndIf}
SectionEnd

Section Uninstall
  SetShellVarContext all
  !insertmacro StopApp
  !insertmacro UnregisterFilter 32
  !insertmacro UnregisterFilter 64
  DeleteRegKey HKLM "${UNINSTALL_KEY}"
  DeleteRegValue HKLM "${WINDOWS}\Run" "${NAME}"
  DeleteRegValue HKCU "${WINDOWS}\Run" "${NAME}"
  DeleteRegValue HKLM "${WINDOWS}\Explorer\StartupApproved\Run" "${NAME}"
  DeleteRegValue HKCU "${WINDOWS}\Explorer\StartupApproved\Run" "${NAME}"
  Delete "$SMPROGRAMS\${NAME}.lnk"

  !insertmacro RemoveFilter 32
  !insertmacro RemoveFilter 64
  RMDir /r "$INSTDIR\${RUNTIME}"
  Delete "${LAUNCHER}"
  Delete "$INSTDIR\pdprior-cam.cmd"
  Delete "$INSTDIR\Uninstall.exe"
  RMDir /REBOOTOK $INSTDIR ; only if it is empty
SectionEnd
