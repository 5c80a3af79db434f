import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { gunzipSync } from "node:zlib";
import fc from "fast-check";
import { cloudInitVariables, networkConfigOf } from "../../model/network/cloud-init";
import { OPENSTACK_NETWORK, VLAN_INTERFACE } from "../support/network-data";
import { compileTemplate } from "../support/readers";
import { assertRefused } from "../support/scratch-files";

const compile = (options: object, more = {}) =>
  compileTemplate("os", { cloudImage: { url: "http://h/os.raw.xz", checksum: "a".repeat(64), ...options }, ...more });
const listed = (key: string, data: string) =>
  [...data.matchAll(new RegExp(`^ {6}[- ] ${key}: "(.*)"`, "gm"))].map((match) => match[1]);
const variablesOf = (spec: object) => cloudInitVariables({ metadata: { name: "a", namespace: "b" }, spec });
const unpacked = (word: string) => String(gunzipSync(Buffer.from(word, "base64")));

describe("cloudImage", () => {
  it("streams a raw image, and stages one that may be qcow2", () => {
    const extra = { before: [{ wipe: { disks: [1] } }], after: [{ reboot: {} }] };
    assert.deepEqual(listed("name", compile(extra).data), ["wipe", "write-image", "reboot"]);
    assert.deepEqual(listed("name", compile({ url: "http://h/os.img" }).data), [
      "download-image",
      "write-image",
      "seed-cloud-init",
    ]);
    assert.deepEqual(listed("name", compile({ url: "http://h/os.img", format: "raw" }).data), ["write-image"]);
  });

  it("takes its default images from the registry", () => {
    const { data } = compile({ format: "qcow2", qemuImage: "own/qemu:1" }, { registry: "mirror" });
    assert.deepEqual(listed("image", data), ["mirror/alpine:3.22", "own/qemu:1", "mirror/alpine:3.22"]);
  });

  it("mentions exactly the variables that a machine supplies", () => {
    assert.deepEqual(
      compile({})
        .data.match(/cloud_\w+/g)
        ?.sort(),
      Object.keys(variablesOf({})).sort(),
    );
  });

  it("refuses what could not be verified or written", () => {
    assertRefused(
      () => compile({ checksumType: "md5", url: "http://h/a.iso" }),
      /checksum: must be 32 hex/,
      /url: is a .iso/,
    );
    assertRefused(() => compile({ url: "http://h/a.raw.zst" }), /url: needs zstd/);
    assertRefused(() => compile({ url: "os.raw" }), /url: must be an http/);
    assertRefused(() => compile({ sshKeys: ["-----BEGIN OPENSSH PRIVATE KEY-----"] }), /must be one public SSH key/);
    assertRefused(
      () => compile({ networkData: "interfaces: []" }),
      /^networkData: must be cloud-init's network config/,
    );
  });
});

describe("cloudInitVariables", () => {
  it("carries any user data as one harmless word", () => {
    const property = fc.property(fc.string({ unit: "binary" }), (userData) => {
      const word = variablesOf({ userData }).cloud_user_data;
      assert.match(word, /^[A-Za-z0-9+/=]+$/);
      assert.equal(unpacked(word), userData);
    });
    fc.assert(property, { seed: 5 });
  });

  it("refuses user data that an action cannot be given", () => {
    assertRefused(
      () => variablesOf({ userData: randomBytes(100_000).toString("hex") }),
      /^a: userData: is over the limit/,
    );
  });

  it("derives the network from the interfaces", () => {
    const unused = { dhcp: { mac: "52:54:00:00:00:02" } };
    assert.deepEqual(JSON.parse(unpacked(variablesOf({ interfaces: [VLAN_INTERFACE, unused] }).cloud_interfaces)), {
      version: 2,
      ethernets: { nic0: { match: { macaddress: "52:54:00:00:00:01" }, "set-name": "nic0" } },
      vlans: {
        "nic0.40": {
          id: 40,
          link: "nic0",
          addresses: ["10.0.0.11/24"],
          routes: [{ to: "0.0.0.0/0", via: "10.0.1.1", "on-link": true }],
          nameservers: { addresses: ["10.0.0.53"] },
        },
      },
    });
    assert.equal(
      JSON.parse(unpacked(variablesOf({ interfaces: [unused] }).cloud_interfaces)).ethernets.nic0.dhcp4,
      true,
    );
  });

  it("converts network_data.json, and refuses one with a loose end", () => {
    const text = JSON.stringify(OPENSTACK_NETWORK);
    assert.deepEqual(JSON.parse(networkConfigOf(text)).bonds.bond0, {
      mtu: 9000,
      addresses: ["10.0.0.11/24"],
      routes: [{ to: "0.0.0.0/0", via: "10.0.0.1" }],
      nameservers: { addresses: ["10.0.0.53"] },
      interfaces: ["eno1", "eno2"],
      parameters: { mode: "802.3ad", "mii-monitor-interval": 100 },
    });
    assertRefused(() => networkConfigOf(text.replace('"eno2"', '"eno3"')), /links\[2\].bond_links: must name one of/);
  });
});
