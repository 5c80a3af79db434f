# `npm start -- upgrade` starts the sandbox at tink v0.10.1, which has no boot options. One `up` takes it to v0.12.2,
# and then lets the new controller boot a machine. With internet access, leave `manifests` out.
# sandbox: hardware
config:
  tinkerbell:upgrade:
    version: v0.12.2
    manifests: ${SANDBOX}/manifests/v0.12.2
  tinkerbell:templates:
    ubuntu:
      actions:
        - image2disk: { url: "http://127.0.0.1/noble.raw.gz" }
  tinkerbell:workflows:
    node-1:
      hardware: node-1
      template: ubuntu
      drivenBy: controller
      bootOptions: { toggleAllowNetboot: true, oneTimeNetboot: true }
