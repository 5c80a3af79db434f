/** What every script that writes a disk starts with. They need only BusyBox. */
export const DISK_SHELL = String.raw`set -eu -o pipefail
MIB=1048576
fail() { echo "$*" >&2; exit 1; }
# A missing program prints nothing, which a check would take for good news.
need() { for program in "$@"; do command -v "$program" >/dev/null || fail "this action's image has no $program"; done; }
need basename dirname readlink
need_disk() {
  # A plain file among the devices is what an earlier action leaves after writing to a mistyped name.
  case $(dirname "$1") in /dev | /dev/disk/*) [ -b "$1" ] ;; *) [ -b "$1" ] || [ -f "$1" ] ;; esac || fail "no such disk: $1"
  [ ! -b "$1" ] || [ -d /sys/class/block ] || fail "cannot check the partitions of $1: /sys is not mounted"
}
kernel_name() { basename "$(readlink -f "$1")"; }
size_of() { if [ -b "$1" ]; then blockdev --getsize64 "$1"; else stat -Lc %s "$1"; fi; }
# write_at FILE OFFSET [DD-OPERAND...]
write_at() { to=$1 at=$2; shift 2; dd of="$to" bs=$MIB seek="$at" oflag=seek_bytes conv=notrunc,fsync status=none "$@"; }
zero() { write_at "$1" "$2" if=/dev/zero count="$3" iflag=count_bytes,fullblock; }
zero_ends() {
  length=$(size_of "$1")
  span=$((length < 8 * MIB ? length : 8 * MIB))
  zero "$1" 0 $span
  zero "$1" $((length - span)) $span
}
reread() { if [ -b "$1" ]; then blockdev --rereadpt "$1"; fi; }
`;

/** Every disk is checked before any is touched. Signatures sit at both ends of a disk and of each partition. */
export const WIPE_SCRIPT = String.raw`${DISK_SHELL}
for disk in "$@"; do need_disk "$disk"; done
for disk in "$@"; do
  if [ "$ERASE" = all ]; then
    size=$(size_of "$disk")
    zero "$disk" 0 "$size"
  else
    name=$(kernel_name "$disk")
    for partition in /sys/block/"$name"/"$name"*; do
      if [ ! -b "$disk" ] || [ ! -e "$partition/partition" ]; then continue; fi
      device=/dev/$(basename "$partition")
      need_disk "$device"
      zero_ends "$device"
    done
    zero_ends "$disk"
  fi
  reread "$disk" || true
done`;
