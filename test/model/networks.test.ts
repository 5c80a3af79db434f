import assert from "node:assert/strict";
import { networkConfigOf } from "../../model/network/cloud-init";
import { readInventory } from "../support/readers";
import { assertRefused, scratchFile } from "../support/scratch-files";

const configOf = (network: object) => JSON.parse(networkConfigOf(JSON.stringify(network)));
const ipv4 = { enabled: true, address: [{ ip: "127.0.0.11", "prefix-length": 24 }] };
const bond = (aggregation: object, rest = {}) => ({
  name: "bond0",
  type: "bond",
  "link-aggregation": aggregation,
  ...rest,
});
const MAC = "02:00:00:00:00:01";

describe("NMState", () => {
  it("reads every spelling of a bond's members", () => {
    const [mode, names] = ["active-backup", ["a", "b"]];
    const spellings = [
      ...["port", "ports", "slaves"].map((key) => [bond({ mode, [key]: names })]),
      [bond({ mode, "ports-config": names.map((name) => ({ name, priority: 0 })) })],
      [{ name: "bond0", bond: { mode, port: names } }],
      [bond({ mode }), ...names.map((name) => ({ name, controller: "bond0" }))],
      [bond({ mode, port: ["a", "second"] }), { name: "b", "profile-name": "second" }],
    ];
    for (const interfaces of spellings) assert.deepEqual(configOf({ interfaces }).bonds.bond0.interfaces, names);
  });

  it("reads modes and options by name or number", () => {
    const parameters = (mode: unknown, options = {}) =>
      configOf({ interfaces: [bond({ mode, options, port: ["a"] })] }).bonds.bond0.parameters;
    assert.deepEqual(
      ["lacp", 4, "4", 0, 1, 2, 3, 5, 6].map((mode) => parameters(mode).mode),
      [
        "802.3ad",
        "802.3ad",
        "802.3ad",
        "balance-rr",
        "active-backup",
        "balance-xor",
        "broadcast",
        "balance-tlb",
        "balance-alb",
      ],
    );
    assert.deepEqual(parameters(4, { lacp_rate: 1, xmit_hash_policy: "1", use_carrier: true, arp_interval: 0 }), {
      mode: "802.3ad",
      "lacp-rate": "fast",
      "transmit-hash-policy": "layer3+4",
    });
  });

  it("passes over what `nmstatectl show` adds", () => {
    const lease = { ip: "127.0.0.99", "prefix-length": 24, "valid-life-time": "60sec" };
    const interfaces = [
      { name: "lo", type: "loopback", ipv4: { address: [{ ip: "127.0.0.1", "prefix-length": 8 }] } },
      { name: "br0", type: "linux-bridge", state: "absent" },
      { name: "a", "max-mtu": 9216, ipv4: { dhcp: true, "auto-route-metric": 50, address: [lease] } },
    ];
    assert.deepEqual(configOf({ interfaces, routes: { running: [{}], config: [{ state: "absent" }] } }), {
      version: 2,
      ethernets: { a: { dhcp4: true, "dhcp4-overrides": { "route-metric": 50 } } },
    });
  });

  const routed = (route: object) => ({
    interfaces: [{ name: "a", ipv4 }],
    routes: { config: [{ destination: "0.0.0.0/0", ...route }] },
  });
  const refused: [object, RegExp][] = [
    [{ interfaces: [bond({ mode: 1 })] }, /interfaces\[0\]: is a bond with no members/],
    [{ interfaces: [{ name: "b", type: "bond" }] }, /is a bond with no members/],
    [{ interfaces: [bond({ mode: "fast", port: ["a"] })] }, /mode: is not one of balance-rr/],
    [{ interfaces: [bond({ mode: 1, port: ["a"], ports: ["b"] })] }, /lists its members twice/],
    [{ interfaces: [bond({ mode: 1, port: ["a"], options: { arp_interval: 9 } })] }, /arp_interval: is not supported/],
    [{ interfaces: [bond({ mode: 1, port: ["a"] }), { name: "a", ipv4 }] }, /interfaces\[1\]: is a member of a bond/],
    [{ interfaces: [{ name: "a", ipv4: { adress: [] } }] }, /adress: is not a known field; did you mean address\?/],
    [{ interfaces: [{ name: "a", type: "vlan", vlan: { "base-iface": "a", id: 2 } }] }, /is built on itself/],
    [{ interfaces: [{ name: "a", ethernet: { speed: 100 } }] }, /cannot fix a link's speed/],
    [{ interfaces: [{ name: "a" }], "route-rules": { config: [{ priority: 1 }] } }, /route-rules"\]: is not supported/],
    [routed({ "next-hop-interface": "b" }), /next-hop-interface"\]: must name one of/],
    [routed({ "next-hop-interface": "a", "table-id": 7 }), /table-id"\]: is not supported/],
  ];
  for (const [state, message] of refused)
    it(`refuses ${message.source}`, () => assertRefused(() => configOf(state), message));

  describe("in an install-config", () => {
    const host = (platform: object, ...interfaces: object[]) => {
      const hosts = [{ name: "h", bootMACAddress: MAC, networkConfig: { interfaces } }];
      const { h } = readInventory([
        scratchFile("c.json", JSON.stringify({ platform: { baremetal: { ...platform, hosts } } })),
      ]);
      return [h.interfaces[0].ip, h.networkData && JSON.parse(h.networkData).ethernets.eno2?.addresses];
    };

    it("gives the boot NIC an address only if the file shows that it is the one", () => {
      const nic = { name: "eno2", ipv4 };
      const address = "127.0.0.11/24";
      assert.deepEqual(host({}, { ...nic, "mac-address": MAC }), [address, undefined]);
      assert.deepEqual(host({ provisioningNetworkInterface: "eno2" }, nic), [address, undefined]);
      assert.deepEqual(host({ provisioningNetwork: "Disabled" }, nic), [address, [address]]);
      assert.deepEqual(host({ provisioningNetworkInterface: "eno1" }, nic), [undefined, [address]]);
      assert.deepEqual(host({}, nic), [undefined, [address]]);
      assert.deepEqual(host({}, { ...nic, "mac-address": "02:00:00:00:00:02" }), [undefined, [address]]);
    });
  });
});

describe("network_data.json", () => {
  const nic = { id: "a", type: "phy", ethernet_mac_address: MAC };
  const fixed = { link: "a", type: "ipv4", ip_address: "127.0.0.11/24" };
  const dns = (n: number) => [{ type: "dns", address: `127.0.0.${n}` }];

  it("finds name servers wherever cloud-init does", () => {
    const routes = [{ network: "0.0.0.0", netmask: "0.0.0.0", gateway: "127.0.0.1", services: dns(1) }];
    const network = { ...fixed, routes, services: dns(2), dns_nameservers: ["127.0.0.3"], dns_search: "a.example" };
    assert.deepEqual(configOf({ links: [nic], networks: [network], services: dns(4) }).ethernets.a.nameservers, {
      addresses: ["127.0.0.1", "127.0.0.2", "127.0.0.3", "127.0.0.4"],
      search: ["a.example"],
    });
  });

  it("reads a network's gateway, and a route with none", () => {
    const routes = [{ network: "10.1.0.0", netmask: "255.255.0.0", gateway: "0.0.0.0" }];
    assert.deepEqual(
      configOf({ links: [nic], networks: [{ ...fixed, gateway: "127.0.0.1", routes }] }).ethernets.a.routes,
      [
        { to: "0.0.0.0/0", via: "127.0.0.1" },
        { to: "10.1.0.0/16", scope: "link" },
      ],
    );
  });

  it("reads a bond's options, and refuses a bond with no members in any format", () => {
    const link = { id: "b", type: "bond", bond_links: ["a"], bond_mode: "802.1ad", "bond-updelay": 200 };
    assert.deepEqual(configOf({ links: [nic, link] }).bonds.b.parameters, { mode: "802.3ad", "up-delay": 200 });
    for (const network of [
      { links: [nic, { ...link, bond_links: [] }] },
      { version: 2, bonds: { b: { dhcp4: true } } },
      { network: { version: 1, config: [{ type: "bond", name: "b" }] } },
    ]) {
      assertRefused(() => configOf(network), /is a bond with no members/);
    }
  });

  it("refuses a key that cloud-init would pass over", () => {
    assertRefused(
      () => configOf({ links: [nic], networks: [{ ...fixed, dns_nameserver: "::1" }] }),
      /did you mean dns_nameservers/,
    );
    assertRefused(() => configOf({ links: [{ ...nic, vlan_id: 3 }] }), /vlan_id: is only for a link of type vlan/);
  });
});
