import assert from "node:assert/strict";
import { ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { AddressInfo } from "node:net";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseBmcAddress } from "../../model/machine/bmc-address";
import { hardwareDetailsSchema } from "../../model/machine/details";
import { inspectRedfish } from "../../provider/bmc/redfish";
import { scratchFile } from "../support/scratch-files";

const inspect = (address: string, more = {}, timeoutMs = 20_000) =>
  inspectRedfish(
    { address: parseBmcAddress(address)!, username: "admin", password: "pässword", verifyCertificate: true, ...more },
    timeoutMs,
  );
const link = (path: string) => ({ "@odata.id": path });
const collection = (...paths: string[]) => ({ Members: paths.map(link) });
const naa = (DurableName: string) => [{ DurableNameFormat: "NAA", DurableName }];

async function listen(server: http.Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return (server.address() as AddressInfo).port;
}

const RESOURCES: Record<string, object> = {
  "/redfish/v1/Systems": collection("/system"),
  "/system": {
    Name: "One",
    Manufacturer: "Acme",
    Model: null,
    MemorySummary: { TotalSystemMemoryGiB: 64 },
    Processors: link("/cpus"),
    EthernetInterfaces: link("/nics"),
    Storage: link("/storage"),
  },
  "/cpus": collection("/cpu", "/socket", "/gpu"),
  "/cpu": { TotalThreads: 16, MaxSpeedMHz: 3000, InstructionSet: "x86-64" },
  "/socket": { Status: { State: "Absent" } },
  "/gpu": { ProcessorType: "GPU", TotalThreads: 999 },
  "/nics": { ...collection("/nic1"), "Members@odata.nextLink": "/nics?$skip=1" },
  "/nics?$skip=1": collection("/nic2"),
  "/nic1": { MACAddress: "52:54:00:00:00:0A", SpeedMbps: 25000 },
  "/nic2": { MACAddress: "52:54:00:00:00:0B" },
  "/storage": collection("/raid"),
  "/raid": { Drives: ["/d1", "/d2", "/d3"].map(link), Volumes: link("/volumes") },
  "/volumes": collection("/mirror"),
  "/mirror": { RAIDType: "RAID1", CapacityBytes: 1e9, Links: { Drives: ["/d1", "/d2"].map(link) } },
  "/d1": { MediaType: "SSD" },
  "/d2": { MediaType: "SSD" },
  "/d3": { MediaType: "HDD", CapacityBytes: 4e9, Identifiers: naa("5000C500A1B2C3D4") },
};

describe("Redfish inspection", () => {
  let resources: Record<string, object | string>;
  let requests: string[];
  const answer: http.RequestListener = ({ url = "", method, headers }, response) => {
    requests.push(`${method} ${url}`);
    const resource = resources[url];
    if (headers.authorization !== `Basic ${Buffer.from("admin:pässword").toString("base64")}`)
      response.writeHead(401).end();
    else if (resource === "hang") response.write("{");
    else if (typeof resource === "string") response.writeHead(302, { location: resource }).end();
    else response.writeHead(resource ? 200 : 404).end(JSON.stringify({ ...link(url), ...resource }));
  };
  const servers: http.Server[] = [];
  let plain: string;
  let secure: string;

  before(async () => {
    const [key, cert] = ["key.pem", "cert.pem"].map((name) => scratchFile(name, ""));
    const request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=bmc", "-keyout", key, "-out", cert];
    execFileSync("openssl", request, { stdio: "ignore", timeout: 30_000 });
    servers.push(
      http.createServer(answer),
      https.createServer({ key: readFileSync(key), cert: readFileSync(cert) }, answer),
    );
    plain = `redfish+http://127.0.0.1:${await listen(servers[0])}`;
    secure = `redfish://127.0.0.1:${await listen(servers[1])}`;
  });
  beforeEach(() => ([resources, requests] = [{ ...RESOURCES }, []]));
  after(() => servers.forEach((server) => server.close().closeAllConnections()));

  it("counts a port once, and leaves unknown what the BMC does not say", async () => {
    resources["/nic2"] = { MACAddress: "52-54-00-00-00-0A", SpeedMbps: 0 };
    resources["/d2"] = { MediaType: "HDD" };
    resources["/raid"] = { Drives: ["/d1", "/d2", "/d3", "/d4"].map(link), Volumes: link("/volumes") };
    resources["/d3"] = { MediaType: "SATA HDD", Model: "N/A", CapacityBytes: 0 };
    resources["/d4"] = { MediaType: "Other", CapacityBytes: 2e9 };
    const { nics, storage } = await inspect(plain);
    assert.deepEqual(nics, [{ mac: "52:54:00:00:00:0a", speedGbps: 25 }]);
    assert.deepEqual(storage, [{ sizeBytes: 1e9 }, { type: "HDD", rotational: true }, { sizeBytes: 2e9 }]);
  });

  it("reads all pages, and a RAID volume in place of its drives", async () => {
    assert.deepEqual(await inspect(plain), {
      cpu: { arch: "x86_64", count: 16, clockMegahertz: 3000 },
      ramMebibytes: 65536,
      nics: [{ mac: "52:54:00:00:00:0a", speedGbps: 25 }, { mac: "52:54:00:00:00:0b" }],
      storage: [
        { sizeBytes: 1e9, type: "SSD", rotational: false },
        { sizeBytes: 4e9, type: "HDD", rotational: true, wwn: "0x5000c500a1b2c3d4" },
      ],
      systemVendor: { manufacturer: "Acme" },
    });
    assert.ok(requests.every((request) => request.startsWith("GET ")));
  });

  it("takes a list with a hole in it for unknown", async () => {
    delete resources["/d3"];
    delete resources["/nics?$skip=1"];
    const { storage, nics } = await inspect(plain);
    assert.deepEqual([storage, nics], [undefined, undefined]);
  });

  it("does not take a RAID volume that cannot be read for none", async () => {
    delete resources["/mirror"];
    assert.equal((await inspect(plain)).storage, undefined);
  });

  it("verifies the certificate before it sends the password", async () => {
    await assert.rejects(inspect(secure), { refused: false, message: /self.signed.*bmc.certificateVerification/ });
    assert.deepEqual(requests, []);
    assert.equal((await inspect(secure, { verifyCertificate: false })).ramMebibytes, 65536);
    await assert.rejects(inspect(plain.replace("+http", "")), /does not speak TLS/);
  });

  it("tries a wrong password once", async () => {
    await assert.rejects(inspect(plain, { password: "wrong" }), { refused: true });
    assert.equal(requests.length, 1);
  });

  it("follows neither a link nor a redirect to another origin", async () => {
    const elsewhere = `${secure.replace("redfish", "https")}/nic2`;
    for (const nics of [elsewhere, collection(elsewhere)]) {
      resources["/nics"] = nics;
      await assert.rejects(inspect(plain, { verifyCertificate: false }), /refers to another address/);
    }
    assert.ok(!requests.includes("GET /nic2"));
  });

  it("does not guess among systems", async () => {
    resources["/redfish/v1/Systems"] = collection("/cpu", "/system");
    await assert.rejects(inspect(plain), /several systems/);
    assert.equal((await inspect(plain, { systemName: "One" })).ramMebibytes, 65536);
  });

  it("gives up on endless pages, and at its deadline", async () => {
    resources["/nics?$skip=1"] = RESOURCES["/nics"];
    await assert.rejects(inspect(plain), /without end/);
    resources["/system"] = "hang";
    await assert.rejects(inspect(plain, {}, 300), /within 0.3 s/);
  });
});

(process.env.SUSHY_EMULATOR ? describe : describe.skip)("Redfish inspection of sushy-tools", () => {
  const id = "27946b59-9e44-4fa7-8e91-f3527a1ef094";
  let emulator: ChildProcess;
  let address: string;

  before(async () => {
    const probe = http.createServer();
    const port = await listen(probe);
    await once(probe.close(), "close");
    const drive = { Id: "d", Name: "Drive", CapacityBytes: 899527000000, Protocol: "SAS" };
    const settings = {
      FAKE_SYSTEMS: [
        { uuid: id, name: "fake", power_state: "Off", nics: [{ mac: "52:54:00:00:00:01", ip: "127.0.0.1" }] },
      ],
      STORAGE: { [id]: [{ Id: "1", Name: "Controller", StorageControllers: [], Drives: ["d"] }] },
      STATE_DIR: dirname(scratchFile("sushy.conf", "")),
    };
    const lines = Object.entries(settings).map(([key, value]) => `SUSHY_EMULATOR_${key} = ${JSON.stringify(value)}`);
    const config = scratchFile(
      "sushy.conf",
      [...lines, `SUSHY_EMULATOR_DRIVES = {("${id}", "1"): [${JSON.stringify(drive)}]}`].join("\n"),
    );
    emulator = spawn(
      process.env.SUSHY_EMULATOR!,
      ["--fake", "--config", config, "-i", "127.0.0.1", "-p", String(port)],
      { stdio: "ignore" },
    );
    address = `redfish+http://127.0.0.1:${port}`;
    for (
      let tries = 0;
      tries < 150 && !(await fetch(`http://127.0.0.1:${port}/redfish/v1/`).catch(() => false));
      tries++
    )
      await sleep(200);
  });
  after(() => emulator.kill());

  it("reads its system, with or without the path", async () => {
    const details = hardwareDetailsSchema.parse(await inspect(address));
    assert.equal(details.storage?.[0].sizeBytes, 899527000000);
    assert.equal(details.systemVendor?.manufacturer, "Sushy Emulator");
    assert.equal(details.nics?.[0].mac, "52:54:00:00:00:01");
    assert.deepEqual(await inspect(`${address}/redfish/v1/Systems/${id}`), details);
  });

  it("names a system that is not there", async () => {
    await assert.rejects(inspect(`${address}/redfish/v1/Systems/other`), /has no system at/);
  });
});
