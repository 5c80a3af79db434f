import assert from "node:assert/strict";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { cloudInitVariables, networkConfigOf } from "../../model/network/cloud-init";
import { folder, tool } from "../support/busybox-machine";
import { NMSTATE } from "../support/inventories";
import { OPENSTACK_NETWORK, VLAN_INTERFACE } from "../support/network-data";

/** What cloud-init itself makes of a network config for Debian's ifupdown. */
function rendered(config: string) {
  writeFileSync(join(folder, "network"), `{"network": ${config}}`);
  tool("cloud-init", ["devel", "net-convert", "-p", "network", "-k", "yaml", "-D", "debian", "-O", "eni", "-d", "out"]);
  return readFileSync(join(folder, "out/etc/network/interfaces.d/50-cloud-init"), "utf8");
}

/** Prints what cloud-init's own reader finds on each link: of a network_data.json, or of a network config. */
const MEANING = `
import json, sys
from cloudinit.net.network_state import parse_net_config_data
from cloudinit.sources.helpers.openstack import convert_net_json
given = json.load(sys.stdin)
if "links" in given:
    nics = {link["ethernet_mac_address"]: link["id"] for link in given["links"] if link["type"] == "phy"}
    given = convert_net_json(given, nics)
state = parse_net_config_data(given, skip_broken=False)
links = {}
for link in state.iter_interfaces():
    facts = {f"{key.replace('_', '-')} {value}" for key, value in link.items()
             if value is not None and (key.startswith(("bond", "vlan")) or key in ("mtu", "type"))}
    for subnet in link.get("subnets") or []:
        facts.add(f"{subnet['address']}/{subnet['prefix']}" if "address" in subnet else subnet["type"])
        facts |= {f"{route['network']}/{route['prefix']} via {route.get('gateway')}" for route in subnet["routes"]}
        if "gateway" in subnet:
            facts.add(f"{'::' if ':' in subnet['gateway'] else '0.0.0.0'}/0 via {subnet['gateway']}")
    links[link["name"]] = sorted(facts)
def everywhere(key, shared):
    return sorted({*shared, *(one for link in state.iter_interfaces() for subnet in link.get("subnets") or [] for one in subnet.get(key, []))})
print(json.dumps([links, everywhere("dns_nameservers", state.dns_nameservers), everywhere("dns_search", state.dns_searchdomains)]))
`;
const meaningOf = (config: string) => JSON.parse(String(tool("/usr/bin/python3", ["-c", MEANING], config)));

/** The units that netplan makes of what cloud-init hands it, by file name. */
function networkdUnits(config: string) {
  rmSync(join(folder, "root"), { recursive: true, force: true });
  mkdirSync(join(folder, "root"));
  writeFileSync(join(folder, "network"), `{"network": ${config}}`);
  tool("cloud-init", [
    "devel",
    "net-convert",
    "-p",
    "network",
    "-k",
    "yaml",
    "-D",
    "ubuntu",
    "-O",
    "netplan",
    "-d",
    "root",
  ]);
  tool("/usr/libexec/netplan/generate", ["--root-dir", join(folder, "root")]);
  return (name: string) => readFileSync(join(folder, "root/run/systemd/network", `10-netplan-${name}`), "utf8");
}

const [eno1, eno2, bond0] = OPENSTACK_NETWORK.links;
const vlan = { id: "bond0.40", type: "vlan", vlan_link: "bond0", vlan_id: 40, vlan_mac_address: "52:54:00:00:00:01" };
const fixed = { type: "ipv4", link: "eno1", ip_address: "10.0.0.11", netmask: "255.255.255.0" };
const route = { network: "10.9.0.0", netmask: "255.255.0.0", gateway: "10.0.0.2" };
const NETWORKS: Record<string, object> = {
  "name servers on a network": {
    links: [eno1],
    networks: [{ ...fixed, dns_nameservers: ["10.0.0.53"], dns_search: ["a.example"] }],
  },
  "name servers in one text": { links: [eno1], networks: [{ ...fixed, dns_nameservers: "10.0.0.53 10.0.0.54" }] },
  "a gateway and a route": { links: [eno1], networks: [{ ...fixed, gateway: "10.0.0.1", routes: [route] }] },
  "DHCP beside a static NIC": {
    links: [eno1, eno2],
    networks: [
      { ...fixed, type: "static" },
      { ...fixed, link: "eno2", type: "ipv4_dhcp" },
    ],
    services: [{ type: "dns", address: "10.0.0.53" }],
  },
  "a VLAN on a bond, with both families": {
    links: [
      eno1,
      eno2,
      { ...bond0, bond_xmit_hash_policy: "layer3+4", bond_lacp_rate: "fast", bond_updelay: 200 },
      vlan,
    ],
    networks: [
      { ...fixed, link: "bond0.40", ip_address: "10.0.0.11/25" },
      { type: "ipv6", link: "bond0", ip_address: "fd00::11", netmask: "ffff:ffff:ffff:ffff::", gateway: "fd00::1" },
    ],
  },
};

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

  for (const [name, network] of Object.entries(NETWORKS)) {
    it(`means by our config what it means by the network_data.json: ${name}`, () => {
      const config = networkConfigOf(JSON.stringify(network));
      assert.deepEqual(meaningOf(config), meaningOf(JSON.stringify(network)));
      assert.match(networkdUnits(config)("eno1.network"), /\[Network\]/);
    });
  }

  it("builds NMState's network, with ifupdown and with netplan", () => {
    const options = "min_links: 1, ad_select: 1, fail_over_mac: 0, num_grat_arp: 2, primary_reselect: better";
    const config = networkConfigOf(NMSTATE.replace("min_links: 1", options));
    const unit = networkdUnits(config);
    const expected: [string, string[]][] = [
      [
        rendered(config),
        ["bond-mode 802.3ad", "bond-lacp-rate fast", "address 127.0.0.11/24", "dns-search lab.example"],
      ],
      [unit("eno2.network"), ["Bond=bond0"]],
      [
        unit("bond0.netdev"),
        ["Mode=802.3ad", "LACPTransmitRate=fast", "MinLinks=1", "AdSelect=bandwidth", "MTUBytes=9000"],
      ],
      [unit("bond0.network"), ["Address=127.0.0.11/24", "Gateway=127.0.0.1", "DNS=127.0.0.53", "VLAN=bond0.30"]],
      [unit("bond0.30.network"), ["DHCP=ipv4", "UseDNS=false", "Address=fd00::11/64", "IPv6AcceptRA=no"]],
    ];
    for (const [text, lines] of expected)
      for (const line of lines) assert.ok(text.includes(line), `${line} is not in\n${text}`);
  });
});
