/** A bond with a VLAN on it, as Metal3 users write it. */
export const OPENSTACK_NETWORK = {
  links: [
    { id: "eno1", type: "phy", ethernet_mac_address: "52:54:00:00:00:01" },
    { id: "eno2", type: "phy", ethernet_mac_address: "52:54:00:00:00:02" },
    { id: "bond0", type: "bond", bond_links: ["eno1", "eno2"], bond_mode: "802.3ad", bond_miimon: 100, mtu: 9000 },
    { id: "storage", type: "vlan", vlan_link: "bond0", vlan_id: 40 },
  ],
  networks: [
    {
      link: "bond0",
      type: "ipv4",
      ip_address: "10.0.0.11",
      netmask: "255.255.255.0",
      routes: [{ network: "0.0.0.0", netmask: "0.0.0.0", gateway: "10.0.0.1" }],
    },
    { link: "storage", type: "ipv6", ip_address: "fd00::11", netmask: "ffff:ffff:ffff:ffff::" },
  ],
  services: [{ type: "dns", address: "10.0.0.53" }],
};

export const VLAN_INTERFACE = {
  dhcp: {
    mac: "52:54:00:00:00:01",
    vlan_id: "40",
    name_servers: ["10.0.0.53"],
    ip: { address: "10.0.0.11", netmask: "255.255.255.0", gateway: "10.0.1.1" },
  },
};
