// Whole files of each format, with every kind of field in use. Their addresses are never dialled.

export const PASSWORD = "c0rrectHorse9";

export const TABLE = `hostname,bmc_ip,bmc_port,bmc_username,bmc_password,mac,ip_address,netmask,gateway,nameservers,labels,disk,vlan_id,notes
node-1,127.0.1.1,8443,admin,${PASSWORD},02:00:00:00:00:01,127.0.0.11,255.255.255.0,127.0.0.1,127.0.0.53|127.0.0.54,type=cp|rack=7,/dev/sda,40,"top, left"
node-2,127.0.1.2,,admin,${PASSWORD},02:00:00:00:00:02,127.0.0.12,24,127.0.0.1,127.0.0.53,type=worker,/dev/nvme0n1,,
`;

export const HARDWARE = `apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata:
  name: node-1
  labels: { rack: "7" }
  annotations:
    pulumi-tinkerbell/record: '{"owners":{"w":{"success":{}}}}'
spec:
  bmcRef: { kind: Machine, name: bmc-1 }
  disks:
    - device: /dev/sda
  metadata:
    instance: { hostname: node-1, allow_pxe: true }
  interfaces:
    - dhcp:
        mac: 02:00:00:00:00:01
        ip: { address: 127.0.0.11, netmask: 255.255.255.0, gateway: 127.0.0.1 }
        name_servers: [127.0.0.53]
        uefi: true
      netboot: { allowPXE: true }
---
apiVersion: bmc.tinkerbell.org/v1alpha1
kind: Machine
metadata: { name: bmc-1 }
spec:
  connection:
    host: 127.0.1.1
    authSecretRef: { name: login }
    providerOptions: { redfish: { port: 8443 } }
---
apiVersion: v1
kind: Secret
metadata: { name: login }
stringData:
  username: admin
  password: ${PASSWORD}
`;

export const NMSTATE = `interfaces:
  - { name: eno1, type: ethernet, state: up, mac-address: "02:00:00:00:00:01" }
  - { name: eno2, type: ethernet, controller: bond0 }
  - name: bond0
    type: bond
    mtu: 9000
    link-aggregation:
      mode: lacp
      ports: [eno1]
      options: { miimon: "100", lacp_rate: 1, xmit_hash_policy: layer3+4, min_links: 1 }
    ipv4:
      enabled: true
      address: [{ ip: 127.0.0.11, prefix-length: 24 }]
  - name: bond0.30
    type: vlan
    vlan: { base-iface: bond0, id: 30 }
    ipv4: { enabled: true, dhcp: true, auto-dns: false }
    ipv6: { enabled: true, address: [{ ip: "fd00::11", prefix-length: 64 }] }
routes:
  config:
    - { destination: 0.0.0.0/0, next-hop-address: 127.0.0.1, next-hop-interface: bond0, table-id: 254 }
dns-resolver:
  config: { server: [127.0.0.53], search: [lab.example] }
`;

export const indented = (text: string, spaces: number) => text.replace(/^(?=.)/gm, " ".repeat(spaces));

export const BARE_METAL_HOST = `apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: node-1
  annotations:
    baremetalhost.metal3.io/status: '{"provisioning":{"state":"provisioned"}}'
spec:
  online: true
  bootMACAddress: 02:00:00:00:00:01
  bmc: { address: "redfish://127.0.1.1/redfish/v1/Systems/1", credentialsName: login }
  preprovisioningNetworkDataName: network
  rootDeviceHints:
    serialNumber: S1
status:
  hardware:
    cpu: { arch: x86_64, count: 4, clockMegahertz: 2400.0 }
    storage:
      - { name: /dev/sda, serialNumber: S1, type: HDD, wwn: 0x5000c500a1b2c3d4 }
    nics:
      - { name: eno1, mac: "02:00:00:00:00:01", ip: 127.0.0.11, pxe: true }
---
apiVersion: v1
kind: Secret
metadata: { name: login }
stringData: { username: admin, password: ${PASSWORD} }
---
apiVersion: v1
kind: Secret
metadata: { name: network }
stringData:
  nmstate: |
${indented(NMSTATE, 4)}`;

export const INSTALL_CONFIG = `apiVersion: v1
baseDomain: lab.example
metadata: { name: lab }
controlPlane:
  replicas: 2
  fencing:
    credentials:
      - { macAddress: "02:00:00:00:00:01", address: "redfish://127.0.1.1", username: admin, password: ${PASSWORD} }
      - { hostName: node-2, address: "redfish://127.0.1.2", username: admin, password: ${PASSWORD} }
compute: [{ name: worker, replicas: 0 }]
networking:
  clusterNetwork: [{ cidr: 10.128.0.0/14, hostPrefix: 23 }]
sshKey: ssh-ed25519 AAAA
platform:
  baremetal:
    provisioningNetworkInterface: eno1
    hosts:
      - name: node-2
        bootMACAddress: 02:00:00:00:00:02
        rootDeviceHints: { deviceName: /dev/sdb }
      - name: node-1
        role: master
        bootMACAddress: 02:00:00:00:00:01
        bmc:
          address: redfish://127.0.1.1
          username: admin
          password: ${PASSWORD}
        networkConfig:
${indented(NMSTATE, 10)}`;

export const CLASSIFICATION = `apiVersion: metal3.io/v1alpha1
kind: HardwareClassification
metadata: { name: big, labels: { big: yes-it-is } }
spec:
  hardwareCharacteristics:
    ram: { minimumSizeGB: 256 }
    disk: { diskSelector: [{ hctl: "0:0:N:0", rotational: true }] }
`;

export const TEMPLATE = `version: "0.1"
name: install
global_timeout: 600
usual: &usual
  timeout: 60
tasks:
  - name: first
    worker: "{{.device_1}}"
    actions:
      - name: write
        <<: *usual
        image: 127.0.0.1:9/write:1
        environment:
          DISK: {{ index .Hardware.Disks 0 }}
          PASSWORD: ${PASSWORD}
          COMMAND: "
          touch /a
          "
      {{- if .reboot }}
      - { name: last, image: "127.0.0.1:9/reboot:1", timeout: 9 }
      {{- end }}
`;
