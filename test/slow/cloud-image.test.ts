import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync, readSync, truncateSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { AddressInfo } from "node:net";
import { join } from "node:path";
import { parse } from "yaml";
import { cloudInitVariables } from "../../model/network/cloud-init";
import { folder, runTemplate, tool } from "../support/busybox-machine";
import { compileTemplate } from "../support/readers";

const MIB = 2 ** 20;
const disk = join(folder, "disk");
const OLD_DATA = Buffer.alloc(40 * MIB, "old data");
const sum = (bytes: Buffer, type = "sha256") => createHash(type).update(bytes).digest("hex");
const USER_DATA = '#cloud-config\nruncmd:\n  - echo "{{ é }} $(id) `id`"\n';
const hardware = (spec = {}) => ({
  metadata: { name: "node-1", namespace: "lab" },
  spec: {
    interfaces: [{ dhcp: { mac: "52:54:00:00:00:01", ip: { address: "10.0.0.11", netmask: "255.255.255.0" } } }],
    ...spec,
  },
});

function slice(start: number, length: number) {
  const [bytes, descriptor] = [Buffer.alloc(length), openSync(disk, "r")];
  readSync(descriptor, bytes, 0, length, start);
  closeSync(descriptor);
  return bytes;
}

function makeImage(table: string) {
  writeFileSync(join(folder, "image"), Buffer.concat([Buffer.alloc(MIB), randomBytes(MIB), Buffer.alloc(4 * MIB)]));
  tool("sfdisk", ["--no-tell-kernel", "image"], table);
  return readFileSync(join(folder, "image"));
}

describe("cloudImage under BusyBox", () => {
  const files = new Map<string, { body: Buffer; length: number }>();
  const server = createServer((request, response) => {
    const file = files.get(decodeURIComponent(request.url!.split("?")[0].slice(1)));
    response.writeHead(file ? 200 : 404, {
      connection: "close",
      ...(file?.length && { "content-length": file.length }),
    });
    response.end(file?.body);
  });
  const serve = (name: string, body: Buffer | string, length = body.length) => {
    files.set(name, { body: Buffer.from(body), length });
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}/${name}`;
  };
  const install = (cloudImage: object, spec = {}, target = disk) =>
    runTemplate(compileTemplate("os", { cloudImage }).data, [target], cloudInitVariables(hardware(spec)));
  const images: Record<string, Buffer> = {};
  let raw: Buffer;

  before(async () => {
    await once(server.listen(0, "127.0.0.1"), "listening");
    raw = images["os.raw"] = makeImage(
      "label: gpt\nfirst-lba: 34\nimage1: start=4096, size=4096\nimage15: start=2048, size=2048, type=U\n",
    );
    for (const [suffix, packer] of Object.entries({ gz: "gzip", xz: "xz", bz2: "bzip2", zst: "zstd" })) {
      images[`os.raw.${suffix}`] = tool(packer, ["-c"], raw);
    }
    tool("qemu-img", ["convert", "-c", "-O", "qcow2", "image", "image.qcow2"]);
    images["os.img"] = readFileSync(join(folder, "image.qcow2"));
    images["os.qcow2.gz"] = tool("gzip", ["-c"], images["os.img"]);
    images["raw.img"] = raw;
  });
  beforeEach(() => writeFileSync(disk, OLD_DATA));
  after(() => server.close());

  /** Judges the disk with other people's tools, and returns a reader of the seed's files. */
  function assertInstalled(image: Buffer, partitionCount: number) {
    assert.ok(slice(MIB, 3 * MIB).equals(image.subarray(MIB, 4 * MIB)));
    const { label, partitions } = JSON.parse(String(tool("sfdisk", ["--json", disk]))).partitiontable;
    if (label === "gpt") assert.match(String(tool("sgdisk", ["-v", disk])), /^\s*No problems found/);
    assert.equal(partitions.length, partitionCount);
    const seed = partitions.sort((a: any, b: any) => b.start - a.start)[0];
    writeFileSync(join(folder, "seed"), slice(seed.start * 512, seed.size * 512));
    assert.match(String(tool("blkid", ["-p", "seed"])), /LABEL="cidata".* TYPE="iso9660"/);
    return (name: string) => String(tool("isoinfo", ["-i", "seed", "-x", `/${name.toUpperCase()}.;1`]));
  }
  const assertUntouched = () => assert.ok(readFileSync(disk).equals(OLD_DATA));
  const assertUnbootable = () => assert.notEqual(slice(510, 2).toString("hex"), "55aa");

  const write = (image2disk: object, variables = {}) =>
    runTemplate(
      compileTemplate("os", { actions: [{ image2disk: { image: "own", ...image2disk } }] }).data,
      [disk],
      variables,
    );

  for (const name of ["os.raw", "os.raw.gz", "os.raw.xz", "os.raw.bz2", "os.raw.zst"]) {
    it(`fails an image2disk of a cut-off ${name} that has no checksum, and writes a whole one as it is`, async () => {
      const whole = images[name];
      for (const missing of [1, whole.length >> 1]) {
        // A compressed file also shows a cut when the server announces no length, or the shorter one.
        for (const length of name === "os.raw" ? [whole.length] : [whole.length, whole.length - missing, 0]) {
          writeFileSync(disk, raw);
          const failure = await write({ url: serve(name, whole.subarray(0, -missing), length) });
          assert.match(failure ?? "", /could not download/, `${missing} bytes missing of ${length}`);
          if (missing === 1) assertUnbootable();
        }
      }
      for (const url of [`${serve(name, whole)}?signature=a.b`, { expression: ".url" }]) {
        writeFileSync(disk, OLD_DATA);
        assert.equal(await write({ url }, { url: `${serve(name, whole)}?signature=a.b` }), undefined);
        assert.ok(slice(0, raw.length).equals(raw));
      }
    });
  }

  it("holds an image2disk to its checksum", async () => {
    const url = serve("os.raw", raw);
    assert.match((await write({ url, checksum: sum(OLD_DATA) }))!, /^image2disk: wrong checksum/);
    assertUnbootable();
    assert.equal(await write({ url, checksum: `sha256:${sum(raw)}` }), undefined);
    assert.ok(slice(0, raw.length).equals(raw));
  });

  it("leaves the disk alone when an image2disk gets a web page, packed bytes or other sectors", async () => {
    const wide = Buffer.concat([raw.subarray(0, 512), Buffer.alloc(3584), raw.subarray(512)]);
    assert.match((await write({ url: serve("os.raw", "<html>Sign in</html>") }))!, /no partition table/);
    assert.match((await write({ url: serve("os.raw", images["os.raw.gz"]) }))!, /no partition table/);
    assert.match((await write({ url: serve("os.raw", wide) }))!, /for 4096-byte sectors/);
    assertUntouched();
  });

  for (const name of [
    "os.raw",
    "os.raw.gz",
    "os.raw.xz",
    "os.raw.bz2",
    "os.raw.zst",
    "os.img",
    "os.qcow2.gz",
    "raw.img",
  ]) {
    const options = (body: Buffer, length?: number) => ({
      url: serve(name, body, length),
      checksum: sum(images[name]),
      image: "own",
    });

    it(`installs ${name}`, async () => {
      assert.equal(await install(options(images[name])), undefined);
      assert.equal(assertInstalled(raw, 3)("user-data"), "#cloud-config\n{}\n");
      assert.ok(!existsSync(join(folder, "cloud-image")));
    });

    it(`fails on a corrupt or truncated ${name}, and leaves nothing to boot`, async () => {
      const good = images[name];
      const corrupt = Buffer.from(good);
      corrupt[good.length >> 1] ^= 1;
      const cut = good.subarray(0, good.length - 2000);
      for (const [body, length] of [
        [corrupt, good.length],
        [cut, good.length],
        [cut, 0],
      ] as const) {
        const failure = (await install(options(body, length))) ?? "";
        assert.match(failure, name === "os.raw" && body === corrupt ? /wrong checksum/ : /wrong checksum|whole image/);
        assertUnbootable();
        if (!name.startsWith("os.raw")) assertUntouched();
      }
    });
  }

  it("adds the seed to an MBR, and to the GPT of a disk past 2 TiB", async () => {
    const mbr = makeImage("label: dos\nstart=2048, size=8192, bootable\n");
    for (const [image, size, count] of [
      [mbr, 40 * MIB + 512, 2],
      [mbr, 3 * 2 ** 40, 2],
      [raw, 3 * 2 ** 40 + 512, 3],
    ] as const) {
      truncateSync(disk, size);
      assert.equal(await install({ url: serve("a.raw", image), checksum: sum(image, "md5") }), undefined);
      assertInstalled(image, count);
    }
  });

  it("finds the digest in checksum files", async () => {
    const url = `${serve("my os+1.raw", raw)}?token=$(x)&b=1`;
    const other = `${"0".repeat(64)}  old-my os+1.raw\n`;
    const texts = [
      `${other}${sum(raw)} *./my os+1.raw\r\n`,
      `# signed\nSHA512 (my os+1.raw) = ${sum(raw, "sha512").toUpperCase()}\n${other}`,
      `${sum(raw, "md5")}\n`,
    ];
    for (const text of texts) assert.equal(await install({ url, checksum: serve("SUMS", text) }), undefined);
    writeFileSync(disk, OLD_DATA);
    assert.match((await install({ url, checksum: serve("SUMS", other) })) ?? "", /has no digest for my os\+1.raw/);
    assert.match(
      (await install({ url, checksum: `${serve("SUMS", "")}-gone` })) ?? "",
      /could not download the checksum/,
    );
    assertUntouched();
  });

  it("leaves the disk alone if the image is missing or of the wrong kind", async () => {
    const attempt = async (url: string) => (await install({ url, checksum: sum(raw), format: "raw" })) ?? "";
    assert.match(await attempt(`${serve("a", raw)}-gone`), /404/);
    assert.match(await attempt(serve("a", "<html>Sign in</html>")), /no partition table/);
    assert.match(await attempt(serve("a", images["os.img"])), /the image is qcow2/);
    assertUntouched();
  });

  it("fails on a disk that is missing or too small", async () => {
    for (const name of ["os.raw", "os.img"]) {
      const options = { url: serve(name, images[name]), checksum: sum(images[name]) };
      assert.match((await install(options, {}, `${disk}-gone`)) ?? "", /no such disk/);
      truncateSync(disk, 9 * MIB);
      assert.match((await install(options)) ?? "", /too small/);
      assertUnbootable();
    }
  });

  it("seeds the machine's settings and the template's", async () => {
    const shared = {
      url: serve("os.raw", raw),
      checksum: sum(raw),
      sshKeys: ["ssh-ed25519 AAAA pool"],
      userData: USER_DATA,
    };
    assert.equal(await install(shared), undefined);
    let read = assertInstalled(raw, 3);
    assert.deepEqual([read("user-data"), read("vendor-data")], [USER_DATA, ""]);
    assert.deepEqual(parse(read("network-config")).ethernets.nic0.addresses, ["10.0.0.11/24"]);

    const own = `#cloud-config\n${"# a long file\n".repeat(30_000)}`;
    const spec = { userData: own, metadata: { instance: { ssh_keys: ['ssh-rsa BBBB "me"'] } } };
    assert.equal(await install({ ...shared, networkData: "version: 2\n" }, spec), undefined);
    read = assertInstalled(raw, 3);
    assert.deepEqual(
      [read("user-data"), read("vendor-data"), read("network-config")],
      [own, USER_DATA, "version: 2\n"],
    );
    assert.deepEqual(parse(read("meta-data")), {
      "instance-id": "lab.node-1",
      "local-hostname": "node-1",
      "public-keys": ['ssh-rsa BBBB "me"', "ssh-ed25519 AAAA pool"],
    });
  });

  it("writes user data that passes cloud-init's schema when there is none", async () => {
    assert.equal(await install({ url: serve("os.raw", raw), checksum: sum(raw) }), undefined);
    writeFileSync(join(folder, "user-data"), assertInstalled(raw, 3)("user-data"));
    assert.match(String(tool("cloud-init", ["schema", "--config-file", "user-data"])), /^Valid/);
  });
});

describe("wipe under BusyBox", () => {
  const size = 20 * MIB + 512;
  const wipe = (erase: string, disks: string[]) => {
    writeFileSync(disk, OLD_DATA.subarray(0, size));
    return runTemplate(compileTemplate("w", { actions: [{ wipe: { disks: [...disks.keys()], erase } }] }).data, disks);
  };

  it("zeroes all of a disk", async () => {
    assert.equal(await wipe("all", [disk]), undefined);
    assert.ok(readFileSync(disk).equals(Buffer.alloc(size)));
  });

  it("zeroes only the ends for signatures", async () => {
    assert.equal(await wipe("signatures", [disk]), undefined);
    const ends = Buffer.alloc(8 * MIB);
    assert.ok(readFileSync(disk).equals(Buffer.concat([ends, OLD_DATA.subarray(8 * MIB, size - 8 * MIB), ends])));
  });

  it("touches no disk if one is missing", async () => {
    assert.match((await wipe("all", [disk, `${disk}-gone`])) ?? "", /no such disk/);
    assert.ok(readFileSync(disk).equals(OLD_DATA.subarray(0, size)));
  });
});
