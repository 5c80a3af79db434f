import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Sandbox, startSandbox } from "../../sandbox";
import { Project } from "../support/cli";
import { ALL_BOOT, eventually } from "../support/sandbox";

export const MINUTES = 60_000;
export const NODE = "node-1";

/** One virtual machine and one Pulumi project for a suite. */
export function useVm() {
  const vm = {
    sandbox: undefined as unknown as Sandbox,
    project: undefined as unknown as Project,
    /** Declares an install of the lab's image, with changes to the template, the Workflow or the Hardware. */
    declare({ cloudImage = {}, workflow = {}, hardware = {} }: Record<string, object> = {}) {
      const { image, registry } = vm.sandbox.vm!;
      const sshKeys = [readFileSync(join(vm.sandbox.dir, "pki/ssh.pub"), "utf8")];
      return vm.project.config({
        hardware: { [NODE]: { ...vm.sandbox.machines[NODE], ...hardware } },
        templates: { os: { registry, cloudImage: { ...image, sshKeys, ...cloudImage } } },
        workflows: { os: { hardware: NODE, template: "os", bootOptions: ALL_BOOT, ...workflow } },
      });
    },
    /** Waits until the machine lets us in, and returns what the command printed. */
    async run(command: string) {
      const answers = () =>
        vm.sandbox.logIn(NODE, "true").then(
          () => true,
          () => new Promise((resolve) => setTimeout(resolve, 2000, false)),
        );
      await eventually(answers, "a login", 10 * MINUTES);
      return (await vm.sandbox.logIn(NODE, command)).trim();
    },
    /** Returns a reader of the events from now on. */
    watch() {
      const from = vm.sandbox.events().length;
      return () =>
        vm.sandbox
          .events()
          .slice(from)
          .map(({ event, detail }) => (/^(action|disk)/.test(event) ? `${event} ${detail}`.trim() : event));
    },
    log: (kind: string) => readFileSync(join(vm.sandbox.dir, `logs/${NODE}-${kind}.log`), "utf8"),
  };
  before(async () => {
    vm.sandbox = await startSandbox({ vms: 1 });
    vm.project = new Project(vm.sandbox);
  });
  afterEach(function () {
    if (this.currentTest?.state !== "failed") return;
    console.log(vm.sandbox.events());
    for (const log of ["console", "worker", "qemu"]) console.log(vm.log(log).slice(-3000).replaceAll("\x1b", ""));
  });
  after(() => vm.sandbox?.stop());
  return vm;
}
