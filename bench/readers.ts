import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Target } from "./report";

const macOf = (n: number): string => `02:00:00:00:${(n >> 8).toString(16)}:${(n & 255).toString(16)}`;
const ipOf = (net: number, n: number): string => `127.${net}.${n >> 8}.${n & 255}`;
const secret = (n: number): string =>
  `apiVersion: v1\nkind: Secret\nmetadata: { name: s${n} }\nstringData: { username: admin, password: p${n} }\n---\n`;

/** For each format: its file's name, how that starts, and one machine. */
const FORMATS: Record<string, [string, string, (n: number) => string]> = {
  "hardware.csv": [
    "a.csv",
    "hostname,bmc_ip,bmc_username,bmc_password,mac,ip_address,netmask,gateway,nameservers,labels,disk\n",
    (n) => `n${n},${ipOf(1, n)},admin,p${n},${macOf(n)},${ipOf(2, n)},16,127.2.255.1,127.0.0.53,a=b,/dev/sda\n`,
  ],
  Tinkerbell: [
    "a.yaml",
    "",
    (n) => `apiVersion: tinkerbell.org/v1alpha1
kind: Hardware
metadata: { name: n${n} }
spec:
  bmcRef: { name: b${n} }
  disks: [{ device: /dev/sda }]
  interfaces:
    - dhcp: { mac: "${macOf(n)}", ip: { address: ${ipOf(2, n)}, netmask: 255.255.0.0 } }
---
apiVersion: bmc.tinkerbell.org/v1alpha1
kind: Machine
metadata: { name: b${n} }
spec: { connection: { host: ${ipOf(1, n)}, authSecretRef: { name: s${n} } } }
---
${secret(n)}`,
  ],
  Metal3: [
    "a.yaml",
    "",
    (n) => `apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: { name: n${n} }
spec:
  bootMACAddress: "${macOf(n)}"
  bmc: { address: "redfish://${ipOf(1, n)}", credentialsName: s${n} }
status:
  hardware:
    nics: [{ name: eno1, mac: "${macOf(n)}", ip: ${ipOf(2, n)} }]
    storage: [{ name: /dev/sda, type: SSD }]
---
${secret(n)}`,
  ],
  "install-config": [
    "a.yaml",
    "platform:\n  baremetal:\n    hosts:\n",
    (n) => `      - name: n${n}
        bootMACAddress: "${macOf(n)}"
        bmc: { address: "redfish://${ipOf(1, n)}", username: admin, password: p${n} }
        networkConfig:
          interfaces:
            - name: bond0
              link-aggregation: { mode: lacp, port: [eno1, eno2] }
              ipv4: { address: [{ ip: ${ipOf(2, n)}, prefix-length: 16 }] }
`,
  ],
};

/** Prints the processor time of the reading alone, how many machines it gave, and the process's peak memory. */
const READ = `
const { readInventory } = require(${JSON.stringify(join(__dirname, "../model/inventory/inventory"))});
const { readText } = require(${JSON.stringify(join(__dirname, "../components/internal/files"))});
const before = process.cpuUsage();
const count = Object.keys(readInventory(readText, [process.argv[1]])).length;
const { user, system } = process.cpuUsage(before);
console.log(JSON.stringify([(user + system) / 1e6, count, process.resourceUsage().maxRSS / 1024]));`;

/** How the cost of reading an inventory grows, in each format. Each reading has a process of its own. */
export async function readers(): Promise<Target[]> {
  const folder = mkdtempSync(join(tmpdir(), "tinkerbell-bench-"));
  console.log("\n### Reading files\n\n| Format | Machines | Processor time | Peak memory |\n| --- | --- | --- | --- |");
  try {
    return Object.entries(FORMATS).map(([format, [name, start, machine]]) => {
      const secondsFor = (count: number): number => {
        const file = join(folder, name);
        writeFileSync(file, start + Array.from({ length: count }, (_, n) => machine(n + 1)).join(""));
        const output = execFileSync(process.execPath, ["-e", READ, file], { timeout: 600_000 });
        const [seconds, read, megabytes] = JSON.parse(String(output)) as [number, number, number];
        if (read !== count) throw new Error(`${format} gave ${read} machines of ${count}`);
        console.log(`| ${format} | ${count} | ${seconds.toFixed(2)} s | ${megabytes.toFixed(0)} MB |`);
        return seconds;
      };
      const few = secondsFor(2000);
      return { work: `Reading ${format}: 20,000 machines to 2,000`, ratio: secondsFor(20_000) / few, most: 12 };
    });
  } finally {
    rmSync(folder, { recursive: true });
  }
}
