#!/bin/bash
# Runs in the guest, as root: installs first.deb, and upgrades to next.deb during a call.
# shellcheck source=tests/installers/system/package_session.sh
source /out/package_session.sh

has_restarted() { [ "$(list_interpreters)" = "$(readlink /opt/pdprior-cam/bin/python3)" ]; }

useradd --create-home --groups video pat
dpkg --install kernel-module.deb
list_files >files-before.txt

dpkg --install first.deb
save_cameras installed
set_device_permissions
sysctl -n net.core.rmem_max >rmem_max-installed.txt
start_app "$system_entry"
run_as_user pdprior-cam set strength 0.4

# The installed app writes a per-user autostart entry, which records the path of its interpreter.
read -ra python < <(sed -n '1s/^#!//p' /usr/bin/pdprior-cam)
run_as_user "${python[@]}" -c "$(<disable_autostart.py)"
mv ~pat/.config/autostart/pdprior-cam.desktop user-entry.desktop

start_call
read_camera installed
list_interpreters >interpreters-installed.txt
dpkg --install next.deb >upgrade.txt
rm -f /run/frame.yuv
read_camera upgraded
list_interpreters >interpreters-upgraded.txt
end_call
if [ -z "${FROM_RELEASE-}" ]; then # release 0.1.0 does not restart itself
  wait_until has_restarted
  wait_until status_has '"device": "PDPrior Cam"'
  list_interpreters >interpreters-after-call.txt
fi
quit_app
