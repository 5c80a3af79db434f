import { gzipSync } from "node:zlib";
import { SEED_BYTES, seedVolume } from "./cloud-init-volume";
import { DISK_SHELL } from "./disk-shell";
import { UNPACKERS } from "./download";

/**
 * The scripts of `cloudImage` and `image2disk`. They take all values from the environment. A disk boots from its first
 * MiB, its head, so that is held back in a file until everything else has been verified and written.
 */
const COMMON = String.raw`${DISK_SHELL}
need od tr
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
head=$work/head
hex_at() { od -An -v -tx1 -j "$2" -N "$3" "$1" | tr -d ' \n'; }
need_disk "$DEST_DISK"
is_partition() { [ -b "$DEST_DISK" ] && [ -e "/sys/class/block/$(kernel_name "$DEST_DISK")/partition" ]; }
sector=512
[ ! -b "$DEST_DISK" ] || sector=$(blockdev --getss "$DEST_DISK")
size=$(size_of "$DEST_DISK")
is_qcow2() { [ "$(hex_at "$1" 0 4)" = 514649fb ]; }
has_gpt() { [ "$(hex_at "$1" "$2" 8)" = 4546492050415254 ]; }
write_head() {
  write_at "$DEST_DISK" 0 <"$head"
  if is_partition; then return; fi
  reread "$DEST_DISK" || { sleep 2; reread "$DEST_DISK"; } || fail "$DEST_DISK is in use, so its new partitions cannot be read"
}
need_fit() {
  if is_partition; then
    ! has_gpt "$1" 512 && ! has_gpt "$1" 4096 || fail "the image is of a whole disk, and $DEST_DISK is a partition"
    return
  fi
  [ "$(hex_at "$1" 510 2)" = 55aa ] || fail "the image is not of a whole disk: it has no partition table"
  made_for=512
  if has_gpt "$1" 4096 && ! has_gpt "$1" 512; then made_for=4096; fi
  [ $made_for = "$sector" ] || fail "the image is for $made_for-byte sectors, and $DEST_DISK has $sector-byte ones"
}
`;

/** Prints the longest digest for IMG_NAME in a checksum file: GNU's format, BSD's, or one digest alone. */
const FIND_DIGEST = String.raw`
{ sub(/\r$/, ""); digest = name = "" }
NF > 0 && !/^#/ { lines++ }
NF == 1 { alone = $1 }
NF > 1 { digest = $1; name = $0; sub(/^[ \t]*[^ \t]+[ \t]+[*]?/, "", name); sub(/[ \t]+$/, "", name) }
/^[A-Za-z0-9-]+ ?[(].*[)] ?= / { digest = $NF; name = $0; sub(/^[^(]*[(]/, "", name); sub(/[)] ?= .*$/, "", name) }
{ sub(/.*\//, "", name) }
name == ENVIRON["IMG_NAME"] && fits(digest) && length(digest) > length(best) { best = digest }
END { print tolower(best == "" && lines == 1 && fits(alone) ? alone : best) }
function fits(text) { return text ~ /^[0-9A-Fa-f]+$/ && index(" " ENVIRON["DIGEST_LENGTHS"] " ", " " length(text) " ") }`;

/** Even without a checksum, wget fails on fewer bytes than the server announced, and an unpacker on a cut stream. */
const DOWNLOAD = String.raw`
case $COMPRESSED:$(printf %s "$IMG_URL" | sed 's/[?#].*//' | tr A-Z a-z) in
  false:*) unpacker=cat ;;
${Object.entries(UNPACKERS)
  .map(([suffix, program]) => `  *.${suffix}) unpacker=${program} ;;`)
  .join("\n")}
  true:*) fail "the URL has no suffix that says how to unpack it" ;;
  *) unpacker=cat ;;
esac
need $unpacker
fetch() { wget -q -O - "$1"; }
unpack() { if [ $unpacker = cat ]; then cat; else $unpacker -dc; fi; }
case $CHECKSUM in
  *://*) expected=$(fetch "$CHECKSUM" | awk '${FIND_DIGEST}') || fail "could not download the checksum file" ;;
  *) expected=$CHECKSUM ;;
esac
case $(printf %s "$expected" | wc -c) in
  32) sum=md5sum ;;
  64) sum=sha256sum ;;
  128) sum=sha512sum ;;
  *) [ -z "$CHECKSUM" ] || fail "the checksum file has no digest for $IMG_NAME"; sum="wc -c" ;;
esac
# download COMMAND: feeds it the unpacked image, and fails unless the download was whole and had the expected digest.
download() {
  mkfifo "$work/copy"
  $sum <"$work/copy" >"$work/digest" &
  hasher=$!
  fetch "$IMG_URL" | tee "$work/copy" | unpack | "$1" || fail "could not download, unpack and store the whole image"
  wait $hasher
  read -r actual _ <"$work/digest"
  [ -z "$CHECKSUM" ] || [ "$actual" = "$expected" ] || fail "wrong checksum: expected $expected, but the download has $actual"
}
`;

const PARTITIONING = String.raw`
number_at() { echo $(($(od -An -tu"$3" -j "$2" -N "$3" "$1"))); }
bytes() { for byte in "$@"; do printf "\\$(printf %o $((byte & 255)))"; done; }
little() { for place in $(seq 0 $(($2 - 1))); do bytes $(($1 >> 8 * place)); done; }
put_number() { little "$4" "$3" | write_at "$1" "$2"; }
slice() { dd if="$1" bs=$MIB skip="$2" count="$3" iflag=skip_bytes,count_bytes status=none; }
# gzip ends its output with the CRC-32 that GPT uses.
crc32_of() { gzip -c | tail -c 8 | head -c 4; }
seal_gpt() {
  put_number "$1" 16 4 0
  slice "$1" 0 "$(number_at "$1" 12 4)" | crc32_of >"$work/crc"
  write_at "$1" 16 <"$work/crc"
}
# The seed goes at the end, so that the root partition can grow up to it.
place_seed() {
  start=$((($1 / 2048 - seed_sectors / 2048 - 1) * 2048))
  [ "$2" -le $start ] || fail "$DEST_DISK is too small for the image's partitions and the cloud-init seed"
  [ "$3" -ge 0 ] || fail "the image's partition table has no free entry for the cloud-init seed"
}
add_gpt_partition() {
  table_at=$(($(number_at "$head" 584 8) * 512))
  width=$(number_at "$head" 596 4)
  table_bytes=$(($(number_at "$head" 592 4) * width))
  [ "$width" -ge 128 ] && [ $((table_at + table_bytes)) -le $((MIB / 2)) ] || fail "the image's GPT has an unusual layout"
  od -An -v -tu8 -j $table_at -N $table_bytes "$head" | awk -v words=$((width / 8)) '
    BEGIN { free = -1 }
    { for (i = 1; i <= NF; i++) {
        if (n % words == 0) used = $i != 0
        if (n % words == 0 && !used && free < 0) free = n / words
        if (n++ % words == 5 && used && $i + 1 > end) end = $i + 1
    } }
    END { printf "%.0f %d\n", end, free }' >"$work/scan"
  read -r end free <"$work/scan"
  place_seed $sectors "$end" "$free"
  {
    bytes 0xaf 0x3d 0xc6 0x0f 0x83 0x84 0x72 0x47 0x8e 0x79 0x3d 0x69 0xd8 0x47 0x7d 0xe4 # Linux data
    head -c 16 /dev/urandom
    little $start 8
    little $((start + seed_sectors - 1)) 8
    little 0 8
    printf 'c\0i\0d\0a\0t\0a\0\0\0'
  } | write_at "$head" $((table_at + free * width))
  slice "$head" $table_at $table_bytes >"$work/table"
  backup_table=$((sectors - 1 - (table_bytes + 511) / 512))

  gpt=$work/gpt
  slice "$head" 512 512 >"$gpt"
  crc32_of <"$work/table" | write_at "$gpt" 88
  put_number "$gpt" 32 8 $((sectors - 1))
  put_number "$gpt" 48 8 $((backup_table - 1))
  seal_gpt "$gpt"
  write_at "$head" 512 <"$gpt"

  put_number "$gpt" 24 8 $((sectors - 1))
  put_number "$gpt" 32 8 1
  put_number "$gpt" 72 8 $backup_table
  seal_gpt "$gpt"
  write_at "$DEST_DISK" $((backup_table * 512)) <"$work/table"
  write_at "$DEST_DISK" $(((sectors - 1) * 512)) <"$gpt"
  if [ "$(hex_at "$head" 450 1)$(hex_at "$head" 466 1)" = ee00 ]; then put_number "$head" 458 4 $((mbr_sectors - 1)); fi
}
add_mbr_partition() {
  end=0 free=-1
  for entry in 494 478 462 446; do
    if [ "$(hex_at "$head" $((entry + 4)) 1)" = 00 ]; then free=$entry; continue; fi
    last=$(($(number_at "$head" $((entry + 8)) 4) + $(number_at "$head" $((entry + 12)) 4)))
    end=$((last > end ? last : end))
  done
  [ $end -gt 0 ] || fail "the image is not of a whole disk: it has no partitions"
  place_seed $mbr_sectors $end $free
  { bytes 0 0xfe 0xff 0xff 0x83 0xfe 0xff 0xff; little $start 4; little $seed_sectors 4; } | write_at "$head" $free
}
`;

/** cloud-init takes whichever seed it finds first. */
const CAN_BE_SEEDED = String.raw`
if is_partition; then fail "$DEST_DISK is a partition, not a disk"; fi
[ "$sector" = 512 ] || fail "$DEST_DISK does not have the 512-byte sectors of a cloud image"
if [ -b "$DEST_DISK" ]; then
  own=$(kernel_name "$DEST_DISK")
  need blkid awk
  # The blkid of util-linux exits with 2 if it finds nothing.
  volumes=$(blkid) || [ $? = 2 ] || fail "blkid failed, so other disks cannot be checked for a cloud-init seed"
  seeds=$(echo "$volumes" | awk -F: 'tolower($0) ~ / label="cidata"/ { print $1 }')
  for other in $seeds; do
    [ "$other" = "/dev/$own" ] || [ -e "/sys/class/block/$own/$(basename "$other")" ] ||
      fail "$other holds another cloud-init seed, which could configure this install. Wipe it first"
  done
fi
`;

function seeding(): string {
  const { header, files } = seedVolume();
  return String.raw`${PARTITIONING}
seed_sectors=${SEED_BYTES / 512}
sectors=$((size / 512))
mbr_sectors=$((sectors < 1 << 32 ? sectors : 1 << 32))
seed=$work/seed
unpacked() { printf %s "$1" | base64 -d | gzip -dc; }
add_file() {
  length=$(stat -c %s "$work/$1")
  [ "$length" -le $MIB ] || fail "$1 is longer than 1 MiB"
  { little "$length" 4; bytes $((length >> 24)) $((length >> 16)) $((length >> 8)) "$length"; } | write_at "$seed" "$2"
  write_at "$seed" "$3" <"$work/$1"
}
{ unpacked "$MACHINE_META_DATA"; unpacked "$SHARED_SSH_KEYS"; } >"$work/meta-data"
unpacked "$MACHINE_NETWORK_DATA" >"$work/network-config"
[ -s "$work/network-config" ] || unpacked "$DEFAULT_NETWORK_DATA" >"$work/network-config"
unpacked "$MACHINE_USER_DATA" >"$work/user-data"
unpacked "$SHARED_USER_DATA" >"$work/vendor-data"
if [ ! -s "$work/user-data" ]; then mv "$work/vendor-data" "$work/user-data"; : >"$work/vendor-data"; fi
[ -s "$work/user-data" ] || printf '#cloud-config\n{}\n' >"$work/user-data"
unpacked ${gzipSync(header).toString("base64")} >"$seed"
truncate -s ${SEED_BYTES} "$seed"
${files.map(({ name, sizeAt, contentsAt }) => `add_file ${name} ${sizeAt} ${contentsAt}`).join("\n")}

make_bootable() {
  if has_gpt "$head" 512; then add_gpt_partition; else add_mbr_partition; fi
  write_at "$DEST_DISK" $((start * 512)) <"$seed"
  write_head
}
`;
}

/** A raw image goes straight to the disk, which is untouched until the image's first MiB has arrived and looks right. */
export function streamScript({ seeded }: { seeded: boolean }): string {
  return String.raw`${COMMON}${DOWNLOAD}${seeded ? CAN_BE_SEEDED + seeding() : "make_bootable() { write_head; }"}
# A function that is left of || runs without set -e.
write_body() {
  dd of="$head" bs=$MIB count=1 iflag=fullblock status=none || return 1
  [ -s "$head" ] || return 1
  if is_qcow2 "$head"; then fail 'the image is qcow2, not raw: use cloudImage with format: "qcow2"'; fi
  need_fit "$head"
  zero_ends "$DEST_DISK" && write_at "$DEST_DISK" $MIB iflag=fullblock
}
download write_body
make_bootable`;
}

/** qemu-img must seek, so its image is stored first. That also lets it be verified before the disk is touched. */
export function stageScript(): string {
  return String.raw`${COMMON}${DOWNLOAD}${CAN_BE_SEEDED}
rm -f "$STAGED"
trap 'rm -rf "$work" "$STAGED.part"' EXIT
store() { cat >"$STAGED.part" || fail 'the image must fit in the memory of the installer, unless it has format: "raw"'; }
download store
if is_qcow2 "$STAGED.part"; then
  [ "$(hex_at "$STAGED.part" 8 8)" = 0000000000000000 ] || fail "the image is incomplete: it needs a backing file"
  needed=$((0x$(hex_at "$STAGED.part" 24 8)))
else
  need_fit "$STAGED.part"
  needed=$(size_of "$STAGED.part")
fi
[ $((needed + 8 * MIB)) -le "$size" ] || fail "$DEST_DISK is too small: it has $size bytes, and the image needs $needed"
mv "$STAGED.part" "$STAGED"
zero_ends "$DEST_DISK"`;
}

/** Runs after qemu-img. It removes the disk's first MiB until the seed is in place, so a partial install cannot boot. */
export function seedScript(): string {
  return String.raw`${COMMON}
rm -f "$STAGED"
dd if="$DEST_DISK" of="$head" bs=$MIB count=1 iflag=fullblock status=none
zero "$DEST_DISK" 0 $MIB
need_fit "$head"
${seeding()}
make_bootable`;
}
