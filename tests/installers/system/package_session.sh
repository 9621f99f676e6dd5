#!/bin/bash
# Sourced by the guest's scripts: runs the installed app as the user pat, and reads its camera.
# Observations are written to /out, for the assertions in test_linux.py.
set -euxo pipefail
cd /out
export system_entry=/etc/xdg/autostart/pdprior-cam.desktop

run_as_user() {
  setpriv --reuid=pat --regid=pat --init-groups --reset-env env -C ~pat QT_QPA_PLATFORM=offscreen "$@"
}
save_cameras() { grep -sH . /sys/class/video4linux/*/name >"cameras-$1.txt" || true; }
set_device_permissions() { chgrp video /dev/video* && chmod 660 /dev/video*; } # the guest has no udev
status_has() { run_as_user pdprior-cam status --json 2>/dev/null | tee status.json | grep "$1"; }
list_files() {
  ls /opt /usr/bin /usr/lib /usr/share/doc
  find /etc /usr/lib/{udev,systemd,sysctl.d,tmpfiles.d} /usr/share/{applications,icons/hicolor} \
    ! -name icon-theme.cache ! -name mimeinfo.cache | sort
}
list_interpreters() { { readlink /proc/[0-9]*/exe || true; } | grep ^/opt/pdprior-cam | sort -u; }
wait_until() { # runs the command "$@" until it succeeds; fails if the app exits
  until "$@"; do
    sleep 3
    kill -0 "$app_pid"
  done
}

start_app() { # runs the command of the autostart entry $1
  read -ra command < <(sed -n 's/^Exec=//p' "$1" | tr -d '"')
  run_as_user "${command[@]}" --source /run/portrait.png &
  app_pid=$!
  wait_until status_has '"device": "PDPrior Cam"'
}
quit_app() {
  run_as_user pdprior-cam quit
  wait "$app_pid"
}

start_call() { # streams from the camera, and keeps a recent frame in /run/frame.yuv
  touch /run/in-call
  { run_as_user v4l2-ctl -d /dev/video50 --stream-mmap --stream-to=- 2>/dev/null || true; } | {
    set +x
    while [ -e /run/in-call ]; do
      # Skip one frame: the app overwrote its buffer while v4l2-ctl was blocked on the pipe.
      dd of=/run/partial.yuv bs=$((1280 * 720 * 3 / 2)) iflag=fullblock skip=1 count=1 status=none
      mv /run/partial.yuv /run/frame.yuv
      sleep 1
    done
  } &
  reader_pid=$!
}
end_call() {
  rm /run/in-call
  while kill -0 "$reader_pid" 2>/dev/null; do sleep 1; done
}
row_has_detail() { [ "$(od -An -v -tu1 -w1 -j$(($2 * 1280)) -N1280 "$1" | sort -u | wc -l)" -gt 1 ]; }
save_video_frame() { # fails if the first or last row is uniform, as in a placeholder
  mv /run/frame.yuv "$1.yuv" && row_has_detail "$1.yuv" 0 && row_has_detail "$1.yuv" 719
}
read_camera() { # saves a frame of live video as $1.yuv, once the app has detected the face
  wait_until save_video_frame "$1"
  wait_until status_has '"faces": 1'
  rm -f /run/frame.yuv
  wait_until save_video_frame "$1"
}

install -m 644 portrait.png /run
