# `npm start -- hosts`: three simulated machines are inspected through Redfish and classified, and a pool takes those
# with much memory. The host `bench` has no BMC and no image, so it is only registered.
config:
  tinkerbell:inventories:
    rack-1:
      files: ["${SANDBOX}/hardware.csv"]
      inspect: redfish
      defaults:
        bmc: { certificateVerification: Disabled }
  tinkerbell:classifications:
    large:
      inventory: rack-1
      hardwareCharacteristics:
        ram: { minimumSizeGB: 128 }
  tinkerbell:pools:
    large:
      inventory: rack-1
      classification: large
      template:
        cloudImage: { url: "http://127.0.0.1/noble.raw.gz", checksum: "http://127.0.0.1/SHA256SUMS" }
  tinkerbell:hosts:
    bench:
      interfaces: [{ mac: "52:54:00:ff:00:01" }]
      description: Under a desk
