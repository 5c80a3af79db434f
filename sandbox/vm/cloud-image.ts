import { Log } from "../tools/cache";
import { buildFromDebian } from "./debian";

export const CLOUD_IMAGE = "sandbox-debian.raw.gz";
/** The user to whom Debian's cloud-init gives the SSH keys. */
export const SSH_USER = "debian";

const PACKAGES = [
  ...["linux-image-cloud-amd64", "initramfs-tools", "zstd", "grub-efi-amd64-bin", "systemd-sysv", "udev", "dbus"],
  ...["cloud-init", "cloud-guest-utils", "netplan.io", "iproute2", "openssh-server", "sudo", "e2fsprogs", "gdisk"],
];

// As in Debian's own images, the root is partition 1 and lies last, so that it can grow.
const SCRIPT = String.raw`
echo 'LABEL=root / ext4 defaults 0 1' >"$root/etc/fstab"
echo LANG=C.UTF-8 >"$root/etc/default/locale"
echo localhost >"$root/etc/hostname"
: >"$root/etc/machine-id"
: >"$root/etc/resolv.conf"
rm "$root"/etc/ssh/ssh_host_*
# An emulated processor takes long to make an RSA key.
echo 'ssh_genkeytypes: [ed25519]' >"$root/etc/cloud/cloud.cfg.d/90-host-key.cfg"
chroot "$root" systemctl enable systemd-networkd

cat >"$root/boot/grub.cfg" <<END
search --label root --set root
linux /vmlinuz root=LABEL=root ro console=ttyS0 quiet
initrd /initrd.img
boot
END
chroot "$root" grub-mkimage -O x86_64-efi -p / -c /boot/grub.cfg -o /boot/grub.efi part_gpt ext2 search linux boot

megabytes=$(($(du -sm "$root" | cut -f1) * 5 / 4 + 64))
truncate -s $((megabytes + 18))M disk
sgdisk -n 15:1M:+16M -t 15:ef00 -n 1:17M:+"$megabytes"M disk
mformat -i disk@@1M -T 32768 ::
mmd -i disk@@1M ::EFI ::EFI/BOOT
mcopy -i disk@@1M "$root/boot/grub.efi" ::EFI/BOOT/BOOTX64.EFI
mke2fs -q -t ext4 -O ^orphan_file,^metadata_csum_seed -L root -d "$root" -E offset=$((17 << 20)) disk "$megabytes"M
gzip -1 <disk >${CLOUD_IMAGE}
rm disk
sha256sum ${CLOUD_IMAGE} >SHA256SUMS`;

/** The folder of a Debian disk image with cloud-init, and of its `SHA256SUMS`. */
export function cloudImage(log: Log): Promise<string> {
  return buildFromDebian({ name: "cloud-image", variant: "minbase", packages: PACKAGES, script: SCRIPT }, log);
}
