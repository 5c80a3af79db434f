# `npm start -- fleet`: twelve simulated machines from a spreadsheet, in two pools, with two to spare.
config:
  tinkerbell:inventories:
    rack-1:
      files: ["${SANDBOX}/hardware.csv"]
  tinkerbell:templates:
    ubuntu:
      cloudImage:
        url: http://127.0.0.1/noble.raw.gz
        checksum: http://127.0.0.1/SHA256SUMS
    wipe:
      actions:
        - wipe: { disks: [0] }
  tinkerbell:pools:
    databases:
      inventory: rack-1
      members: [node-1, node-2]
      template: ubuntu
      protect: true
    workers:
      inventory: rack-1
      selector: { type: worker }
      replicas: 8
      template: ubuntu
      revision: "1"
      rollout: { maxUnavailable: "25%" }
      onRelease: { template: wipe }
