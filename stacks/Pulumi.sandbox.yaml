# Three simulated machines. `npm start` runs this stack, and fills tinkerbell:hardware from the sandbox's machines.json.
# sandbox: hardware
config:
  tinkerbell:templates:
    ubuntu:
      actions:
        - image2disk: { url: "http://127.0.0.1/noble.raw.gz" }
        - writefile: { partition: 1, fsType: ext4, path: /etc/motd, contents: "Hello\n" }
  tinkerbell:workflows:
    node-1:
      hardware: node-1
      template: ubuntu
      bootOptions: { toggleAllowNetboot: true, oneTimeNetboot: true, bootFromDisk: true }
    node-2:
      hardware: node-2
      template: ubuntu
      bootOptions: { toggleAllowNetboot: true, oneTimeNetboot: true, bootFromDisk: true }
    node-3:
      hardware: node-3
      template: ubuntu
      bootOptions: { toggleAllowNetboot: true, oneTimeNetboot: true }
