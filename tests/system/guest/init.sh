#!/bin/busybox sh
# The guest's init process. $KERNEL, from the kernel command line, is the extracted kernel package.
/bin/busybox --install -s /bin
for module in /modules/*.ko; do insmod "$module"; done

mount_options=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o $mount_options,ro,cache=loose host /host
if [ "$INIT" = systemd ]; then
    mkdir -p /dev && mount -t devtmpfs devtmpfs /dev
    mount -t ext4 /dev/vda /changes
else
    mount -t tmpfs -o size=75% tmpfs /changes
fi
[ -d /changes/upper ] || is_first_boot=1
mkdir -p /changes/upper /changes/work
mount -t overlay -o lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work overlay /new

mount -t proc proc /new/proc
mount -t sysfs sysfs /new/sys
mount -t devtmpfs devtmpfs /new/dev
mkdir -p /new/dev/shm /new/out /new/lib/modules
mount -t tmpfs tmpfs /new/dev/shm
mount -t tmpfs tmpfs /new/run
mount -t 9p -o $mount_options out /new/out
mount --bind "/new$KERNEL/lib/modules" /new/lib/modules
ln -s /proc/self/fd /new/dev/fd
ifconfig lo up

cat >/new/run/run-job <<'END'
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8
bash /out/job.sh >/out/job.log 2>&1
echo $? >/out/exit
sync
busybox poweroff -f
END

if [ "$INIT" = systemd ]; then
    # Remove the host's own services, and the marker that makes systemd assume a container.
    [ -z "$is_first_boot" ] || rm -rf /new/etc/systemd/system/*.wants /new/.dockerenv
    mkdir -p /new/run/systemd/system /new/run/tmpfiles.d
    ln -s /dev/null /new/run/tmpfiles.d/tmp.conf # the checkout may be in /tmp
    for unit in getty.target serial-getty@ttyS0.service ldconfig.service; do # gettys need udev
        ln -s /dev/null /new/run/systemd/system/$unit
    done
    cat >/new/run/systemd/system/job.service <<'END'
[Unit]
Requires=multi-user.target
After=multi-user.target
[Service]
ExecStart=/bin/bash /run/run-job
IgnoreSIGPIPE=no
END
    exec switch_root /new /lib/systemd/systemd --unit=job.service
fi
# switch_root, because a chroot may not create the user namespaces of Chromium's sandbox.
exec switch_root /new /bin/bash /run/run-job
