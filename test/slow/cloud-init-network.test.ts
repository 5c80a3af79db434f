import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { cloudInitVariables, networkConfigOf } from "../../model/cloud-init";
import { folder, tool } from "../support/busybox-machine";
import { OPENSTACK_NETWORK, VLAN_INTERFACE } from "../support/network-data";

/** What cloud-init itself makes of a network config for Debian's ifupdown. */
function rendered(config: string) {
  writeFileSync(join(folder, "network"), `{"network": ${config}}`);
  tool("cloud-init", ["devel", "net-convert", "-p", "network", "-k", "yaml", "-D", "debian", "-O", "eni", "-d", "out"]);
  return readFileSync(join(folder, "out/etc/network/interfaces.d/50-cloud-init"), "utf8");
}

describe("network configs, read by cloud-init", () => {
  it("gives an interface its VLAN and static address", () => {
    const hardware = { metadata: { name: "a", namespace: "b" }, spec: { interfaces: [VLAN_INTERFACE] } };
    const text = rendered(String(gunzipSync(Buffer.from(cloudInitVariables(hardware).cloud_interfaces, "base64"))));
    for (const line of ["iface nic0.40 inet static", "address 10.0.0.11/24", "vlan-raw-device nic0", "gw 10.0.1.1"]) {
      assert.ok(text.includes(line), `${line} is not in\n${text}`);
    }
  });

  it("builds the bond of a network_data.json", () => {
    const text = rendered(networkConfigOf(JSON.stringify(OPENSTACK_NETWORK)));
    for (const line of ["bond-master bond0", "bond-mode 802.3ad", "address fd00::11/64", "dns-nameservers 10.0.0.53"]) {
      assert.ok(text.includes(line), `${line} is not in\n${text}`);
    }
  });
});
