import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Project } from "./cli";

export async function save(folder: string, project: Project, more: object, keeps = (_resource: any) => true) {
  const state = JSON.parse((await project.pulumi("stack", "export")).stdout);
  const resources = state.deployment.resources.filter(keeps);
  const isKept = (urn: string) => resources.some((resource: any) => resource.urn === urn);
  state.deployment.resources = resources;
  const salt = /^encryptionsalt.*\n/m.exec(readFileSync(join(project.dir, "Pulumi.test.yaml"), "utf8"))![0];
  // Pulumi notes where in the code each resource was made.
  const tidy = (key: string, value: any) =>
    ["sourcePosition", "stackTrace"].includes(key) ? undefined : key === "dependencies" ? value.filter(isKept) : value;
  const text = JSON.stringify({ ...more, salt, state }, tidy, 1);
  writeFileSync(join(folder, `${process.env.SAVE_FIXTURE}.json`), `${text}\n`, { flag: "wx" });
}

export async function open(project: Project, { salt, state }: any) {
  project
    .write("Pulumi.test.yaml", salt + readFileSync(join(project.dir, "Pulumi.test.yaml"), "utf8"))
    .write("state.json", JSON.stringify(state));
  await project.passes("stack", "import", "--file", "state.json");
  return project;
}
