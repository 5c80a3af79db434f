import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { parse, stringify } from "yaml";
import { outlineTemplate } from "../../model/template/outline";
import { refusesPassword, renderReason } from "../../model/tinkerbell/diagnosis";
import { viewWorkflow } from "../../model/tinkerbell/generations";
import { compileTemplate } from "../support/readers";

const template = (actions: string, worker = '"{{.device_1}}"') =>
  `name: t\nglobal_timeout: 9\ntasks:\n- name: t\n  worker: ${worker}\n  actions:\n${actions}`;
const action = (name: string, more = "timeout: 9") => `  - { name: ${name}, image: alpine, ${more} }\n`;

describe("templates", () => {
  it("keep any text as text, for Go and for YAML", () => {
    const text = fc.string({
      unit: fc.oneof(
        fc.constantFrom("{", "}", '"', "\\", "\n", "#", ": ", "\u0085", "\u2028"),
        fc.string({ unit: "grapheme", maxLength: 1 }),
      ),
    });
    const survives = fc.property(
      text.filter((given) => !given.includes("\0")),
      (contents) => {
        const { data } = compileTemplate("t", {
          actions: [{ writefile: { disk: "/dev/sda", partition: 1, fsType: "ext4", path: "/a", contents } }],
        });
        assert.deepEqual(data.match(/\{\{/g), ["{{"], "only the worker is an expression");
        assert.equal(parse(data).tasks[0].actions[0].environment.CONTENTS, contents);
      },
    );
    fc.assert(survives, { seed: 1, numRuns: 300 });
  });

  it("give every typed action a name of its own and a timeout, and move its image to a registry", () => {
    const onPartition = { partition: 1, fsType: "ext4" };
    const actions = [
      { image2disk: { url: "http://127.0.0.1/a.raw.xz" } },
      { oci2disk: { url: "r/a:raw" } },
      { cexec: { ...onPartition, command: "a" } },
      { cexec: { ...onPartition, command: "b" } },
      { kexec: onPartition },
      { reboot: {} },
    ];
    const { data, warnings } = compileTemplate("t", { actions, registry: "127.0.0.1:5000/m" });
    const built = parse(data.replace(/\{\{ .* \}\}/g, "x")).tasks[0].actions;
    assert.deepEqual(
      built.map(({ name }: any) => name),
      ["image2disk", "oci2disk", "cexec", "cexec-2", "kexec", "reboot"],
    );
    assert.ok(built.every(({ timeout, image }: any) => timeout > 0 && image.startsWith("127.0.0.1:5000/m/")));
    assert.deepEqual(
      [built[0].environment.COMPRESSED, built[4].environment.IMAGE, warnings],
      ["true", "127.0.0.1:5000/m/kexec:latest", []],
    );
  });

  it("run the script in any image but upstream's image2disk", () => {
    const image2disk = { url: "http://127.0.0.1/a.raw.zst", disk: "/dev/sda", image: "r/image2disk:v1" };
    const [built] = parse(compileTemplate("t", { actions: [{ image2disk }] }).data).tasks[0].actions;
    assert.deepEqual(built, {
      name: "image2disk",
      image: "r/image2disk:v1",
      timeout: 1800,
      environment: { DEST_DISK: "/dev/sda", IMG_URL: image2disk.url, COMPRESSED: "true" },
    });
    const own = { image2disk: { ...image2disk, image: "image2disk/alpine-zstd" } };
    assert.equal(parse(compileTemplate("t", { actions: [own] }).data).tasks[0].actions[0].command[0], "sh");
  });

  const refused: [object, RegExp][] = [
    [{ data: template(action("a", "pid: host")) }, /line 7 .*action "a" has no timeout/],
    [{ data: template(action("a") + action("a")) }, /"a" is used twice/],
    [{ data: "name: [" }, /not valid YAML/],
    [{ data: "a", file: "b" }, /exactly one of/],
    [{ actions: [{ image2disk: { url: "http://127.0.0.1/a.qcow2" } }] }, /not a raw image/],
    [{ actions: [{ image2disk: { url: "http://127.0.0.1/a.vmdk.zip" } }] }, /url: is not a raw image/],
    [{ actions: [{ image2disk: { url: "http://127.0.0.1/a.gz?x=1", image: "r/image2disk" } }] }, /no query/],
    [{ actions: [{ image2disk: { url: "http://127.0.0.1/a.raw", compressed: true } }] }, /must end in/],
    [{ actions: [{ image2disk: { url: "http://127.0.0.1/a.raw.zst" } }] }, /needs zstd/],
    [{ actions: [{ image2disk: { url: { expression: ".url" }, checksum: "a" } }] }, /needs a plain `url`/],
    [{ actions: [{ image2disk: { url: "http://127.0.0.1/a.raw", checksum: "a" } }] }, /checksum: must be 32 or/],
    [{ actions: [{ image2disk: { url: "http://127.0.0.1/a", checksum: "a", image: "image2disk" } }] }, /other than/],
    [{ actions: [{ oci2disk: { url: "r/x.raw.gz:v1" } }] }, /seems compressed/],
    [{ actions: [{ kexec: { partition: 1, fsType: "ext4", kernelPath: "/vmlinuz" } }] }, /both of kernelPath/],
    [{ actions: [{ cexec: { partition: 1, fsType: "ext4", command: "true", chroot: false } }] }, /has no shell/],
    [{ actions: [{ writefile: { partition: 1, fsType: "ext4", path: "/a", contents: "", mode: "4755" } }] }, /setuid/],
    [{ actions: [{ wipe: { disks: [] } }] }, /at least one disk/],
    [{ file: "absent.yaml" }, /absent.yaml: cannot be read/],
  ];
  for (const [args, message] of refused)
    it(`refuse ${message.source}`, () => assert.throws(() => compileTemplate("t", args), message));

  it("allow a name in both branches of a condition, and warn of a reboot that never reports", () => {
    const branches = `{{ if .a }}\n${action("a")}{{ else }}\n${action("a")}{{ end }}\n`;
    assert.deepEqual(compileTemplate("t", { data: template(branches) }).warnings, []);
    assert.equal(
      compileTemplate("t", { data: template(action("a", "timeout: 9, command: [reboot]")) }).warnings.length,
      1,
    );
  });

  it("take a worker for a key of hardwareMap only when that is certain", () => {
    const workers = ["{{.a}}", '"{{ index . "a-b" }}"', '"{{ .a | lower }}"', '"x{{.a}}"', "52:54:00:00:00:01"];
    assert.deepEqual(
      workers.map((worker) => outlineTemplate(template(action("a"), worker)).workers[0]!.from),
      ["hardwareMap", "hardwareMap", "expression", "expression", "literal"],
    );
  });

  it("are the same from a bare file, a manifest, and a file saved on Windows", () => {
    const dir = mkdtempSync(join(tmpdir(), "template-"));
    const data = template(action("a"));
    const manifest = stringify({ kind: "Template", spec: { data } });
    for (const text of [
      data,
      manifest,
      `\ufeff${manifest.replaceAll("\n", "\r\n")}`,
      JSON.stringify(parse(manifest)),
    ]) {
      writeFileSync(join(dir, "t"), text);
      assert.deepEqual(compileTemplate("t", { file: join(dir, "t") }), compileTemplate("t", { data }));
    }
    rmSync(dir, { recursive: true });
  });
});

describe("diagnosis", () => {
  it("takes a Workflow that failed only after its last action for an install", () => {
    const view = (...states: string[]) =>
      viewWorkflow({
        metadata: { name: "w", namespace: "n" },
        status: { state: "FAILED", tasks: [{ actions: states.map((state) => ({ state })) }] },
      });
    assert.deepEqual(
      [view("SUCCESS").state, view("SUCCESS", "PENDING").state, view().state],
      ["STATE_SUCCESS", "STATE_FAILED", "STATE_FAILED"],
    );
  });

  it("never passes on what a render error quotes", () => {
    const messages = [
      "parsing yaml data, content: template: x:1: hunter2\nkey: hunter2: yaml: line 3: cannot unmarshal !!str `hunter2` into int",
      "failed to render template, empty hardware address (map[password:hunter2])",
      'template: workflow-template:8:1: executing "t" at <fail "hunter2">: error calling fail: hunter2',
      "something new: hunter2",
    ];
    for (const message of messages) assert.doesNotMatch(renderReason(message, true), /hunter2/);
  });

  it("tells a refused password from a port that looks like one", () => {
    const lines = [
      "401: Unauthorized",
      "Error: Unable to establish IPMI v2 / RMCP+ session",
      'Get "https://127.0.0.1:401/x": dial tcp 127.0.0.1:401: refused',
    ];
    assert.deepEqual(lines.map(refusesPassword), [true, true, false]);
  });
});
