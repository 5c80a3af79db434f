/** `partial` is what a Workflow leaves until its last action has succeeded. */
export type DiskState = "blank" | "partial" | "installed";

export interface WrittenFile {
  contents: string;
  mode: string;
  device: string;
}

export interface Action {
  name: string;
  image: string;
  /** Seconds; 0 for none. */
  timeout: number;
  command: string[];
  /** `KEY=value` entries. */
  environment: string[];
  isFirst: boolean;
  isLast: boolean;
}

/** A simulated boot disk. No action really runs, so its effect is inferred from its name and variables. */
export class Disk {
  files: Record<string, WrittenFile> = {};
  private wipedInThisRun = false;

  constructor(
    private device: string,
    public state: DiskState = "blank",
  ) {}

  begin(action: Action): void {
    if (action.isFirst) this.wipedInThisRun = false;
    this.state = "partial";
  }

  complete(action: Action): void {
    const variable = (key: string): string =>
      action.environment.findLast((entry) => entry.startsWith(`${key}=`))?.slice(key.length + 1) ?? "";
    const writesImage = Boolean(variable("IMG_URL") && variable("DEST_DISK"));
    const wipes = variable("ERASE") ? action.command.includes(this.device) : action.name === "wipe";
    if (writesImage) this.device = variable("DEST_DISK");
    if (writesImage || wipes) {
      this.files = {};
      this.wipedInThisRun = wipes;
    }
    if (action.image.split("/").at(-1)?.split(/[:@]/)[0] === "writefile") {
      const file = { contents: variable("CONTENTS"), mode: variable("MODE"), device: variable("DEST_DISK") };
      this.files[variable("DEST_PATH")] = file;
    }
    if (action.isLast) this.state = this.wipedInThisRun ? "blank" : "installed";
  }
}
