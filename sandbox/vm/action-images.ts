// Stand-ins for the container images of the actions, made from Debian's packages, and a registry to pull them from.
import { Server } from "node:http";
import { Log } from "../tools/cache";
import { buildFromDebian } from "./debian";
import { fileServer } from "./web";

const OCI = "application/vnd.oci.image";

const WRITEFILE = String.raw`#!/bin/sh -eu
mkdir /disk
mount -t "$FS_TYPE" "$DEST_DISK" /disk
trap 'umount /disk' EXIT
mkdir -p -m "$DIRMODE" "$(dirname "/disk$DEST_PATH")"
printf %s "$CONTENTS" >"/disk$DEST_PATH"
chown "$UID:$GID" "/disk$DEST_PATH"
chmod "$MODE" "/disk$DEST_PATH"`;

const QEMUIMG2DISK = String.raw`#!/bin/sh -eu
exec qemu-img convert -n -O raw "$IMG_URL" "$DEST_DISK"`;

const SCRIPT = String.raw`
digest_of() { echo "sha256:$(sha256sum <"$1" | cut -d' ' -f1)"; }

# blob FILE TYPE: moves the file into the repository, and prints its descriptor.
blob() {
  digest=$(digest_of "$1")
  printf '{"mediaType":"${OCI}.%s","digest":"%s","size":%s}' "$2" "$digest" "$(stat -c %s "$1")"
  mv "$1" "$repository/blobs/$digest"
}

# image NAME TAG COMMAND [PROGRAM]: BusyBox, a script that runs by default, and a program with its libraries.
image() {
  repository=v2/$1 tag=$2
  mkdir -p "$repository"/{blobs,manifests} files/{bin,tmp}
  cp "$root/bin/busybox" files/bin/
  chroot files /bin/busybox --install -s /bin
  printf '%s\n' "$3" >files/action
  chmod +x files/action
  shift 3
  for program; do
    for file in "$program" $(chroot "$root" ldd "$program" | grep -o '/[^ ]*'); do
      mkdir -p "files$(dirname "$file")"
      chroot "$root" cat "$file" >"files$file"
      chmod +x "files$file"
    done
  done
  tar -C files -cf layer .
  rm -r files
  printf '{"os":"linux","architecture":"amd64","config":{"Cmd":["/action"]},"rootfs":{"type":"layers","diff_ids":["%s"]}}' \
    "$(digest_of layer)" >config
  gzip -1 layer
  printf '{"schemaVersion":2,"mediaType":"${OCI}.manifest.v1+json","config":%s,"layers":[%s]}' \
    "$(blob config config.v1+json)" "$(blob layer.gz layer.v1.tar+gzip)" >"$repository/manifests/$tag"
  cp "$repository/manifests/$tag" "$repository/manifests/$(digest_of "$repository/manifests/$tag")"
}

image busybox 1.37 '#!/bin/sh'
image alpine 3.22 '#!/bin/sh' /sbin/blkid
image writefile latest "$WRITEFILE"
image qemuimg2disk latest "$QEMUIMG2DISK" /usr/bin/qemu-img`;

/** The folder of the images, laid out as the URLs of a registry. */
export function actionImages(log: Log): Promise<string> {
  const packages = ["busybox-static", "qemu-utils"];
  const variables = { WRITEFILE, QEMUIMG2DISK };
  return buildFromDebian({ name: "action-images", variant: "essential", packages, script: SCRIPT, variables }, log);
}

/** For pulling, a registry is a web server that answers at /v2/ and names the type of its manifests. */
export function registryServer(images: string): Server {
  return fileServer(images, async (path, response) => {
    if (path.includes("/manifests/")) response.setHeader("content-type", `${OCI}.manifest.v1+json`);
    return path === "/v2" ? "{}" : undefined;
  });
}
