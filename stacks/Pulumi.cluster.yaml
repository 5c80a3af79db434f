# `npm start -- cluster`: three controllers and two workers. Simulated machines boot no Flatcar, so it waits for no node.
config:
  tinkerbell:inventories:
    rack-1:
      files: ["${SANDBOX}/hardware.csv"]
  tinkerbell:cluster:
    name: demo
    inventory: rack-1
    dnsZone: example.org
    sshPublicKeys: ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA example"]
    waitForNodes: false
    controlPlane:
      ipAddresses: [10.0.0.11, 10.0.0.12, 10.0.0.13]
    workerPools:
      general:
        selector: { type: worker }
        replicas: 2
        labels: { tier: web }
