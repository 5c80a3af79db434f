import { isAddressed, Link } from "./netplan";

export const NO_MEMBERS = "is a bond with no members";

/** Finds contradictions in a network of any format. Each is given as the link's index and a message. */
export function linkFaults(links: Link[]): [index: number, message: string][] {
  const named = new Map(links.map((link) => [link.name, link]));
  const isNic = (link: Link | undefined): boolean => !link?.bond && !link?.vlan;
  const restsOnItself = (link: Link): boolean => {
    const beneath = new Set([link.name]);
    for (const name of beneath) {
      const { bond, vlan } = named.get(name) ?? {};
      for (const lower of [bond?.ports ?? vlan?.on ?? []].flat()) {
        if (lower === link.name) return true;
        beneath.add(lower);
      }
    }
    return false;
  };
  return links.flatMap((link, index) => {
    const { name, mac, bond } = link;
    const earlier = links.slice(0, index);
    const taken = new Set(earlier.flatMap((other) => other.bond?.ports ?? []));
    const primary = bond?.options.primary;
    const rules: [unknown, string][] = [
      [earlier.some((other) => other.name === name), "has the name of an earlier link"],
      [
        mac && isNic(link) && earlier.some((other) => isNic(other) && other.mac === mac),
        "has the MAC of an earlier NIC",
      ],
      [bond?.ports.length === 0, NO_MEMBERS],
      [bond?.ports.some((port) => taken.has(port)), "has a member that is in another bond"],
      [primary && !bond?.ports.includes(String(primary)), "has a primary that is not one of its members"],
      [restsOnItself(link), "is built on itself"],
      [
        isAddressed(link) && links.some((other) => other.bond?.ports.includes(name)),
        "is a member of a bond, and so can have no address or DHCP of its own",
      ],
    ];
    return rules.filter(([isBroken]) => isBroken).map(([, message]): [number, string] => [index, message]);
  });
}
