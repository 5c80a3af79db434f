import assert from "node:assert/strict";
import { outlineTemplate } from "../../model/template/outline";

const template = (tasks: string) => `name: t\nglobal_timeout: 60\ntasks:\n${tasks}`;
const task = (name: string, worker: string) =>
  `  - name: ${name}\n    worker: ${worker}\n    actions: [{ name: a, image: i, timeout: 9 }]\n`;
const said = (text: string) => {
  const { errors, warnings } = outlineTemplate(text);
  return [...errors, ...warnings].map(({ message }) => message).join("\n");
};

describe("a template's outline", () => {
  it("reads what Go's YAML reads", () => {
    const lenient = [
      'note: "\n        one\n        "',
      "note: '\none'",
      'note: [\n        "one",\n        ]',
      "note: [one\n        two]",
      'note: "it\\\'s"',
      'note: "one"# two',
      "note: !mine one",
    ];
    for (const line of lenient) {
      const actions = `      - name: a\n        image: kexec\n        ${line}\n        timeout: 9\n`;
      const text = template(`  - name: t\n    worker: "{{.device_1}}"\n    actions:\n${actions}---\n[`);
      assert.match(said(text), /^line 7 of the template: the last action seems to reboot[^\n]*$/, line);
    }
  });

  it("has the worker of every task, also through an alias", () => {
    const shared = task("a", '"{{.device_1}}"').replace("- name", "- &first\n    name");
    assert.deepEqual(
      outlineTemplate(template(`${shared}${task("b", "{{ .device_2 }}")}  - { <<: *first, name: c }\n`)).workers,
      [
        { from: "hardwareMap", key: "device_1" },
        { from: "hardwareMap", key: "device_2" },
        { from: "hardwareMap", key: "device_1" },
      ],
    );
  });

  it("does not guess a worker that is chosen when it is rendered", () => {
    const tasks = [
      `{{ range .others }}\n${task("a", "{{ .device_1 }}")}{{ end }}\n`,
      task("a", '"{{ if .a }}one{{ else }}two{{ end }}"'),
      "  - {{ .task }}\n",
    ];
    for (const text of tasks) assert.deepEqual(outlineTemplate(template(text)).workers, [{ from: "expression" }]);
  });

  it("says what it could not check", () => {
    assert.match(
      said(template(`${task("a", "w")}{{ .more }}\n${task("b", "w")}`)),
      /The template could not be checked/,
    );
    assert.match(said(template("  {{ .tasks }}\n")), /^line 4 .*tasks that an expression writes could not be checked/);
    assert.match(said(template(task("a", "{{ .device_1"))), /^line 5 .*a \{\{ is never closed/);
  });
});
