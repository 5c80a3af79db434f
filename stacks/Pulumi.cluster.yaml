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
    flatcarInstallBaseUrl: http://127.0.0.1/flatcar
    waitForNodes: false
    controlPlane:
      ipAddresses: [127.1.0.11, 127.1.0.12, 127.1.0.13]
    workerPools:
      general:
        selector: { type: worker }
        replicas: 2
        labels: { tier: web }
