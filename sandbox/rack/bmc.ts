import { randomUUID } from "node:crypto";
import { IncomingHttpHeaders } from "node:http";
import { z } from "zod";
import { BMC_USERNAME } from "./facts";
import { Machine } from "./machine";
import * as redfish from "./redfish-resources";

export interface Request {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: unknown;
}

export interface Reply {
  status: number;
  body?: object;
  headers?: Record<string, string>;
}

const login = z.object({ UserName: z.string(), Password: z.string() });
const reset = z.object({ ResetType: z.enum(Object.keys(redfish.RESET_TYPES) as (keyof typeof redfish.RESET_TYPES)[]) });
const insertion = z.object({ Image: z.string().min(1) });
const bootChange = z.object({
  Boot: z.object({
    BootSourceOverrideTarget: z.enum(redfish.BOOT_TARGETS).optional(),
    BootSourceOverrideEnabled: z.enum(["Disabled", "Once", "Continuous"]).optional(),
    BootSourceOverrideMode: z.enum(["UEFI", "Legacy"]).optional(),
  }),
});

const DONE: Reply = { status: 204 };
const UNAUTHORIZED = refusal(401, "Invalid username or password");

export function refusal(status: number, message: string): Reply {
  return { status, body: { error: { code: "Base.1.8.GeneralError", message } } };
}

/** One machine's Redfish service. */
export class Bmc {
  private readonly sessions = new Set<string>();
  private changesWhileFlaky = 0;
  private poweringOff: NodeJS.Timeout | undefined;

  constructor(readonly machine: Machine) {}

  cancelPowerOff(): void {
    clearTimeout(this.poweringOff);
    this.poweringOff = undefined;
  }

  restartFlakiness(): void {
    this.changesWhileFlaky = 0;
  }

  /** Throws for a body that Redfish does not allow. */
  async handle({ method, path, headers, body }: Request): Promise<Reply> {
    if (method === "POST" && path === redfish.SESSIONS) return this.openSession(body);
    // Rufio also probes for vendors' own interfaces. Those get a 404 without a login, and the service root is public.
    if (!path.startsWith(redfish.ROOT)) return refusal(404, `No resource at ${path}`);
    if (path !== redfish.ROOT && !this.isAuthorized(headers)) return UNAUTHORIZED;

    if (method === "GET") {
      const resource = redfish.resourceAt(path, this.machine, this.poweringOff !== undefined);
      return resource ? { status: 200, body: resource } : refusal(404, `No resource at ${path}`);
    }
    if (method === "DELETE" && this.sessions.delete(path.slice(redfish.SESSIONS.length + 1))) return DONE;
    if (this.isFlakyNow()) return refusal(503, "The BMC is busy; try again later");
    return this.change(`${method} ${path}`, body);
  }

  private async change(operation: string, body: unknown): Promise<Reply> {
    const { machine } = this;
    switch (operation) {
      case `PATCH ${redfish.SYSTEM}`: {
        const { Boot } = bootChange.parse(body);
        const override = machine.bootOverride;
        override.target = Boot.BootSourceOverrideTarget ?? override.target;
        override.enabled = Boot.BootSourceOverrideEnabled ?? override.enabled;
        override.mode = Boot.BootSourceOverrideMode ?? override.mode;
        return DONE;
      }
      case `POST ${redfish.RESET}`:
        return this.switchPower(reset.parse(body).ResetType);
      case `POST ${redfish.INSERT_MEDIA}`:
        if (machine.media !== undefined) return refusal(409, "The drive already holds an image");
        machine.insertMedia(insertion.parse(body).Image);
        return DONE;
      case `POST ${redfish.EJECT_MEDIA}`:
        machine.ejectMedia();
        return DONE;
      default:
        return refusal(405, `${operation} is not supported`);
    }
  }

  private async switchPower(type: keyof typeof redfish.RESET_TYPES): Promise<Reply> {
    const { machine } = this;
    const effect = redfish.RESET_TYPES[type];
    if (this.poweringOff) return effect === "off" ? DONE : refusal(409, "The system is powering off");
    const isOn = machine.power === "on";
    const delay = machine.faults.get("slow-power-off");
    if (isOn && type.startsWith("Graceful") && machine.faults.has("ignores-shutdown")) {
      machine.record("shutdown-ignored", type);
    } else if (isOn && effect === "off" && delay) {
      this.poweringOff = setTimeout(() => {
        this.poweringOff = undefined;
        machine.powerOff(type);
      }, delay).unref();
    } else if (type === "GracefulShutdown") {
      machine.shutDown(type);
    } else {
      if (effect !== "on") machine.powerOff(type);
      if (effect !== "off") await machine.powerOn(type);
    }
    return DONE;
  }

  private isFlakyNow(): boolean {
    if (!this.machine.faults.has("bmc-flaky")) return false;
    const count = ++this.changesWhileFlaky;
    return count <= 2 || (count - 2) % 7 === 0;
  }

  private openSession(body: unknown): Reply {
    const { UserName, Password } = login.parse(body);
    if (!this.accepts(`${UserName}:${Password}`)) return UNAUTHORIZED;
    const token = randomUUID();
    this.sessions.add(token);
    const location = `${redfish.SESSIONS}/${token}`;
    return { status: 201, headers: { "x-auth-token": token, location }, body: { "@odata.id": location, UserName } };
  }

  private isAuthorized({ authorization, "x-auth-token": token }: IncomingHttpHeaders): boolean {
    if (typeof token === "string" && this.sessions.has(token)) return true;
    const basic = authorization?.match(/^Basic (.+)$/i)?.[1];
    return basic !== undefined && this.accepts(Buffer.from(basic, "base64").toString());
  }

  private accepts(credentials: string): boolean {
    if (credentials === `${BMC_USERNAME}:${this.machine.facts.password}`) return true;
    this.machine.record("login-refused", credentials.split(":")[0]);
    return false;
  }
}
