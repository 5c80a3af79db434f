// What a virtual machine netboots, in place of HookOS: Debian's kernel and Docker, and the real tink-worker.
import { join } from "node:path";
import { Log } from "../tools/cache";
import { tinkWorkerTools } from "../tools/tinkerbell";
import { buildFromDebian } from "./debian";

const PACKAGES = ["linux-image-cloud-amd64", "tiny-initramfs", "busybox-static", "kmod", "mount", "udev", "docker.io"];

/** The initramfs. The kernel passes on the `key=value` words of its command line as variables. */
const FETCH_ROOT = String.raw`#!/bin/busybox sh
set -e
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /memory /new
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do insmod "$module"; done

nic=$(basename "$(dirname "$(grep -l "$hw_addr" /sys/class/net/*/address)")")
ip link set lo up
ip link set "$nic" up
udhcpc -q -t 0 -T 1 -i "$nic" -s /use-lease

mount -t tmpfs -o size=90% tmpfs /memory
mkdir /memory/lower /memory/upper /memory/work
wget -q -O /memory/root.squashfs "$root_url"
mount -t squashfs -o loop /memory/root.squashfs /memory/lower
mount -t overlay -o lowerdir=/memory/lower,upperdir=/memory/upper,workdir=/memory/work overlay /new
cp /resolv.conf /new/etc/
for folder in proc sys dev; do mount --move /$folder /new/$folder; done
exec switch_root /new /start`;

const USE_LEASE = String.raw`#!/bin/sh
[ "$1" = bound ] || exit 0
ip address add "$ip/$mask" dev "$interface"
for gateway in $router; do ip route add default via "$gateway"; done
for server in $dns; do echo "nameserver $server"; done >/resolv.conf`;

const START = String.raw`#!/bin/sh
export PATH=/usr/sbin:/usr/bin
mkdir -p /dev/pts /dev/shm /var/lib/docker
mount -t devpts devpts /dev/pts
mount -t cgroup2 cgroup2 /sys/fs/cgroup
for folder in /run /tmp /var/lib/docker; do mount -t tmpfs -o size=90% tmpfs $folder; done

# Left to itself, Linux probes the disks in parallel and names them in any order.
modprobe sd_mod
echo 0 >/sys/bus/scsi/drivers_autoprobe
modprobe -a virtio_scsi br_netfilter veth button evdev
until [ -e /sys/bus/scsi/devices/0:0:3:0 ]; do sleep 0.1; done
for disk in /sys/bus/scsi/devices/0:*; do basename "$disk" >/sys/bus/scsi/drivers/sd/bind; done
/lib/systemd/systemd-udevd --daemon
udevadm trigger --subsystem-match=block --settle

busybox acpid
dockerd --insecure-registry 0.0.0.0/0 >/var/log/docker.log 2>&1 &
until busybox test -S /run/docker.sock && busybox grep -q 'API listen' /var/log/docker.log; do sleep 0.3; done
tink-worker --id "$worker_id" --tinkerbell-grpc-authority "$grpc_authority" --tinkerbell-tls=false \
  --retry-interval 1s >/dev/ttyS1 2>&1 &
echo "The installer is running. This is a root shell."
while :; do setsid -c sh <>/dev/ttyS0 >&0 2>&0; done`;

const SCRIPT = String.raw`
program() { mkdir -p "$(dirname "$1")"; printf '%s\n' "$2" >"$1"; chmod +x "$1"; }
version=$(ls "$root/lib/modules")
mv "$root/boot/vmlinuz-$version" vmlinuz

program initramfs/init "$FETCH_ROOT"
program initramfs/use-lease "$USE_LEASE"
install -D "$root/bin/busybox" initramfs/bin/busybox
mkdir initramfs/modules
chroot "$root" modprobe -S "$version" -a --show-depends virtio_pci virtio_net virtio_rng loop squashfs overlay |
  awk '$1 == "insmod" && !seen[$2]++ { print 100 + NR, $2 }' |
  while read -r order module; do cp "$root$module" "initramfs/modules/$order.ko"; done
(cd initramfs && find . | bin/busybox cpio -o -H newc) >initrd
rm -r initramfs

program "$root/start" "$START"
program "$root/etc/acpi/PWRF/00000080" $'#!/bin/sh\nexec busybox poweroff -f'
install "$WORKER" "$root/usr/bin/tink-worker"
mksquashfs "$root" root.squashfs -quiet -comp lz4 -wildcards -e 'boot/*' 'usr/bin/ctr' 'var/cache/*'`;

/** The folder of `vmlinuz`, `initrd` and `root.squashfs`. */
export async function installer(log: Log): Promise<string> {
  const variables = { FETCH_ROOT, USE_LEASE, START, WORKER: join(await tinkWorkerTools(log), "tink-worker") };
  return buildFromDebian(
    { name: "installer", variant: "essential", packages: PACKAGES, script: SCRIPT, variables },
    log,
  );
}
