# `npm start -- vm`, as root: installs Debian on a virtual machine, logs in, and prints what it finds.
# sandbox: hardware
config:
  tinkerbell:templates:
    debian:
      registry: ${VM_REGISTRY}
      cloudImage:
        url: ${VM_IMAGE_URL}
        checksum: "${VM_IMAGE_CHECKSUM}"
        sshKeys: ["${VM_SSH_KEY}"]
        userData: |
          #cloud-config
          write_files:
            - { path: /etc/motd, content: "Installed by pulumi-tinkerbell\n" }
  tinkerbell:workflows:
    node-1:
      hardware: node-1
      template: debian
      bootOptions: { toggleAllowNetboot: true, oneTimeNetboot: true, bootFromDisk: true }
