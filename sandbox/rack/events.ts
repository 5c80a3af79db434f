import { appendFileSync, writeFileSync } from "node:fs";

export type EventName =
  | "power-off"
  | "power-on"
  | "netboot"
  | "iso-boot"
  | "disk-boot"
  | "action-start"
  | "action-end"
  | "action-cut"
  | "media-insert"
  | "media-eject"
  | "shutdown-ignored"
  | "login-refused";

export interface MachineEvent {
  /** ISO 8601, with milliseconds. */
  time: string;
  machine: string;
  event: EventName;
  detail: string;
}

/** What has happened to the machines, in memory and as a file of JSON lines. */
export class EventLog {
  readonly entries: MachineEvent[] = [];

  constructor(private readonly file: string) {
    writeFileSync(file, "");
  }

  add(machine: string, event: EventName, detail: string): void {
    const entry = { time: new Date().toISOString(), machine, event, detail };
    this.entries.push(entry);
    appendFileSync(this.file, `${JSON.stringify(entry)}\n`);
  }
}
