# A model for a real site, with documentation addresses. Put in your own, then:
#   pulumi stack init site
#   pulumi config set --secret --path 'tinkerbell:inventories.rack-1.defaults.bmc.password'
#   pulumi up
config:
  kubernetes:context: site-management
  tinkerbell:namespace: tink-system
  tinkerbell:inventories:
    rack-1:
      files: [stacks/site-hardware.csv]
      defaults:
        timeServers: [192.0.2.2]
        bmc: { username: provisioner }
  tinkerbell:templates:
    ubuntu:
      cloudImage:
        url: https://images.example.org/noble/noble-server-cloudimg-amd64.img
        checksum: https://images.example.org/noble/SHA256SUMS
        sshKeys: ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA ops"]
    wipe:
      actions:
        - wipe: { disks: [0] }
  tinkerbell:pools:
    web:
      inventory: rack-1
      selector: { role: web }
      replicas: 2
      template: ubuntu
      revision: "2027-01"
      hooks:
        ready: [sh, -c, 'ssh-keyscan -T 5 "$TINKERBELL_ADDRESS" | grep -q .']
      timeouts: { run: 6h }
      onRelease: { template: wipe }
  tinkerbell:workflows:
    db-1:
      hardware: db-1
      template: ubuntu
      bootOptions: { toggleAllowNetboot: true, oneTimeNetboot: true, bootFromDisk: true }
      protect: true
