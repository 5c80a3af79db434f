import { Api, unlessStatus } from "../control-plane/api";

export interface HardwareInterface {
  dhcp?: { mac?: string; ip?: { address?: string; gateway?: string }; name_servers?: string[] };
  netboot?: { allowPXE?: boolean };
}

interface Hardware {
  metadata: { name: string; namespace: string };
  spec?: { agentID?: string; interfaces?: HardwareInterface[] };
}

export interface BootAnswer {
  allowPXE: boolean;
  workerId: string;
}

const API = "/apis/tinkerbell.org/v1alpha1";

/** Decides, as Smee does, whether a MAC may netboot. It reads the Hardware each time, so it sees the latest `allowPXE`. */
export class BootServer {
  /** The API path of each MAC's Hardware, so that a boot need not list a large fleet. */
  private readonly paths = new Map<string, string>();

  constructor(private readonly api: Api) {}

  async answer(mac: string): Promise<BootAnswer> {
    const path = this.paths.get(mac);
    const known = path && (await this.api.request<Hardware>("GET", path).catch(unlessStatus(404)));
    const candidates = known && allowsPxe(known, mac) ? [known] : await this.listWith(mac);
    const allowing = candidates.find((hardware) => allowsPxe(hardware, mac));
    return { allowPXE: allowing !== undefined, workerId: (allowing ?? candidates[0])?.spec?.agentID ?? mac };
  }

  /** The interfaces of all Hardware. */
  async interfaces(): Promise<HardwareInterface[]> {
    return (await this.list()).flatMap(({ spec }) => spec?.interfaces ?? []);
  }

  private async list(): Promise<Hardware[]> {
    return (await this.api.request<{ items: Hardware[] }>("GET", `${API}/hardware`)).items;
  }

  private async listWith(mac: string): Promise<Hardware[]> {
    const items = await this.list();
    for (const { metadata, spec } of items) {
      for (const { dhcp } of spec?.interfaces ?? []) {
        if (dhcp?.mac) this.paths.set(dhcp.mac, `${API}/namespaces/${metadata.namespace}/hardware/${metadata.name}`);
      }
    }
    return items.filter(({ spec }) => spec?.interfaces?.some(({ dhcp }) => dhcp?.mac === mac));
  }
}

function allowsPxe({ spec }: Hardware, mac: string): boolean {
  return spec?.interfaces?.some(({ dhcp, netboot }) => dhcp?.mac === mac && netboot?.allowPXE) ?? false;
}
