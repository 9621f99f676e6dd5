#!/bin/bash
# Runs in the guest, as root, after package_first_boot.sh and a reboot: uses and purges the package.
# shellcheck source=tests/installers/system/package_session.sh
source /out/package_session.sh

systemctl is-active pdprior-cam-device.service || { journalctl -u pdprior-cam-device; exit 1; }
save_cameras restarted
sysctl -n net.core.rmem_max >rmem_max-restarted.txt
ls /opt/pdprior-cam/snapshots >snapshots.txt
set_device_permissions

if [ -e glare.mp4 ]; then
  install -m 644 glare.mp4 /run
  run_as_user pdprior-cam process /run/glare.mp4 processed.mp4
  cp ~pat/processed.mp4 .
fi

start_app "$system_entry"
if [ -n "${FROM_RELEASE-}" ]; then
  start_call
  read_camera restarted
  end_call
fi
quit_app
start_app user-entry.desktop

dpkg --purge pdprior-cam
wait
save_cameras purged
list_files >files-after.txt
