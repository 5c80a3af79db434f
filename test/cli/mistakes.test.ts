import assert from "node:assert/strict";
import { Project, start, UP } from "../support/cli";
import { steps, TINK, useSandbox } from "../support/sandbox";

describe("a mistake in a program", () => {
  const lab = useSandbox({ machines: 2, controllers: false });
  const machine = (mac: string) => `{ interfaces: [{ mac: "${mac}" }] }`;
  /** Everything else depends on `inventory`, some of it through several steps. */
  const body = (inventory: string) => `
    const inventory = new tink.Inventory("rack", ${inventory});
    const template = new tink.Template("t", ${JSON.stringify(steps("a"))});
    const classification = new tink.HardwareClassification("c", { inventory, hardwareCharacteristics: { ram: { minimumSizeGB: 1 } } });
    const pool = new tink.MachinePool("p", { inventory, template, classification });
    const next = new tink.Workflow("w", { hardware: inventory.names[0], template, after: [pool] });
    const cluster = new tink.Cluster("k", { inventory, dnsZone: "example.invalid", sshPublicKeys: ["ssh-ed25519 AAAA"] });
    const outputs = { machines: pool.machines, names: inventory.names, state: next.state, nodes: cluster.nodes };`;
  const project = (text: string) => {
    const made = new Project(lab.sandbox).program(text);
    made.env.NODE_OPTIONS = "--max-old-space-size=1024";
    made.timeout = 40_000;
    return made;
  };
  const diagnostics = (output: string) => output.slice(output.indexOf("Diagnostics:"));
  const hardware = async () => (await lab.sandbox.api("GET", `${TINK}/hardware`)).items;

  it("ends the command, once and with no stack trace, whatever depends on it", async () => {
    const mistyped = project(`${body(`{ machines: { a: ${machine("nonsense")} } }`)}; module.exports = outputs;`);
    for (const command of [["preview"], UP, [...UP, "--target", "**:Template**"]]) {
      const output = diagnostics(await mistyped.fails(...command));
      assert.equal(output.match(/"rack": a: interfaces\[0\].mac: "nonsense"/g)?.length, 1, output);
      assert.doesNotMatch(output, /\n\s+at |still active/);
    }
    assert.deepEqual(await hardware(), []);
  });

  it("ends it when an Input fails", async () => {
    const failing = `{ machines: Promise.reject(new pulumi.RunError("the CMDB is down")) }`;
    assert.match(await project(`${body(failing)}; module.exports = outputs;`).fails("preview"), /the CMDB is down/);
  });

  it("ends an inline program of the Automation API", async () => {
    const { dir, env } = project(`
      const program = async () => { ${body(`{ files: ["absent.csv"] }`)}; return outputs; };
      pulumi.automation.LocalWorkspace.createStack({ projectName: "inline", stackName: "s", program }, { workDir: process.cwd(), projectSettings: { name: "inline", runtime: "nodejs" } })
        .then((stack) => stack.up())
        .then(() => process.exit(0), (error) => { console.log(error.message); process.exit(3); });`);
    const { code, output } = await start(["node", "index.js"], dir, env, 60_000).ended;
    assert.deepEqual([code, /absent\.csv/.test(output)], [3, true], output);
  });

  it("creates neither of two Hardware with one MAC, and only the first if the second comes later", async () => {
    const twin = (name: string) => `new tink.Hardware("${name}", ${machine("52:54:00:dd:00:01")})`;
    assert.match(await project(`${twin("a")}; ${twin("b")}`).fails(...UP), /mac: 52:54:00:dd:00:01 is taken by a/);
    assert.deepEqual(await hardware(), []);
    await project(`${twin("a")}.name.apply(() => ${twin("b")})`).fails(...UP);
    assert.deepEqual(
      (await hardware()).map(({ metadata }: any) => metadata.name),
      ["a"],
    );
  });
});
