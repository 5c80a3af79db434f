import { existsSync } from "node:fs";
import { findOnPath } from "../child";

export const FIRMWARE = { code: "/usr/share/OVMF/OVMF_CODE_4M.fd", variables: "/usr/share/OVMF/OVMF_VARS_4M.fd" };
export const IPXE = "/usr/lib/ipxe/ipxe.efi";
export const QEMU = "qemu-system-x86_64";

/** Debian keeps some of the tools in sbin, which not every root shell has on its PATH. */
export const systemPath = (): string => `${process.env.PATH}:/usr/sbin:/sbin`;

/** Each Debian package, and a program or file that shows it to be installed. */
const PACKAGES = {
  "qemu-system-x86": QEMU,
  ovmf: FIRMWARE.code,
  ipxe: IPXE,
  "dnsmasq-base": "dnsmasq",
  iproute2: "ip",
  "util-linux": "nsenter",
  "openssh-client": "ssh-keygen",
  mmdebstrap: "mmdebstrap",
  "debian-archive-keyring": "/usr/share/keyrings/debian-archive-keyring.gpg",
  "squashfs-tools": "mksquashfs",
  e2fsprogs: "mke2fs",
  gdisk: "sgdisk",
  mtools: "mformat",
};

/** Throws with all that virtual machines need and this computer lacks. */
export function checkRequirements(): void {
  if (process.platform !== "linux" || process.arch !== "x64") throw new Error("Virtual machines need Linux on x86-64");
  const missing = Object.entries(PACKAGES)
    .filter(([, sign]) => !(sign.startsWith("/") ? existsSync(sign) : findOnPath(sign, systemPath())))
    .map(([name]) => name);
  const lacks = [
    process.getuid?.() !== 0 && 'root, to make their network. Put this before the command: sudo env "PATH=$PATH"',
    !existsSync("/dev/net/tun") && "/dev/net/tun. Run: sudo modprobe tun",
    missing.length > 0 && `more packages. On Debian, run: sudo apt-get install ${missing.join(" ")}`,
  ].filter(Boolean);
  if (lacks.length > 0) throw new Error(lacks.map((what) => `Virtual machines need ${what}`).join("\n"));
}

/** The path of a program that `checkRequirements` has found. */
export function tool(name: string): string {
  return findOnPath(name, systemPath()) ?? name;
}
