import assert from "node:assert/strict";
import { ChildProcess, spawnSync } from "node:child_process";
import { createHash, X509Certificate } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parse } from "yaml";
import { createPki, issue } from "../../provider/cluster/certificates";
import { Etcd } from "../../provider/cluster/etcd";
import { spawnTethered } from "../../sandbox/child";
import { freePort } from "../../sandbox/ports";
import { Project, UP } from "../support/cli";
import { readIgnition } from "../support/ignition";
import { BMC, eventually, TINK, useSandbox } from "../support/sandbox";

const SSH = ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl test"];
const QUICK = { bootFromDisk: false };

describe("Cluster", function () {
  this.timeout(300_000);
  const lab = useSandbox({ machines: 14 });
  const servers: ChildProcess[] = [];
  after(() => servers.forEach((server) => server.kill("SIGKILL")));

  const env = () => ({ ...process.env, ...lab.sandbox.env });
  const serve = (...command: string[]) =>
    servers[servers.push(spawnTethered(command, "pipe", { env: env() })) - 1]!.stderr!.resume();
  const attempt = (command: string[], input?: string) =>
    spawnSync(command[0]!, command.slice(1), { env: env(), input, encoding: "utf8", timeout: 60_000 });
  function run(command: string[], input?: string) {
    const { status, stdout, stderr } = attempt(command, input);
    assert.equal(status, 0, `${command.join(" ")}\n${stdout}${stderr}`);
    return stdout + stderr;
  }
  function unpack(files: Record<string, string>) {
    const root = mkdtempSync(join(lab.sandbox.dir, "root-"));
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      writeFileSync(join(root, path), text);
    }
    return root;
  }
  const ignitionOn = (name: string) => readIgnition(lab.sandbox.files(name)["/config.ign"]!.contents);
  const installs = (name: string) => lab.actions(name).filter((action) => action === "write-image").length;

  it("writes valid Ignition, kubeadm files and units for every role, and scales only what changes", async () => {
    const [a, b, arbiter, ...workers] = Array.from({ length: 6 }, () => lab.fresh()) as [
      string,
      string,
      string,
      ...string[],
    ];
    const machines = Object.fromEntries(
      [a, b, arbiter, ...workers].map((name) => [
        name,
        lab.args(name, { disks: ["/dev/sda", "/dev/sdb", "/dev/sdc"] }),
      ]),
    );
    const credentials = [
      { hostName: a, ...machines[a].bmc },
      { macAddress: machines[b].interfaces[0].mac, ...machines[b].bmc },
    ];
    for (const name of [a, b]) delete machines[name].bmc;
    const general: any = {
      replicas: 1,
      hyperthreading: "Disabled",
      taints: { dedicated: "web:NoSchedule" },
      disks: { swap: 1, data: "/dev/sdc" },
      diskSetup: [
        { type: "swap", swap: { platformDiskID: "swap" } },
        { type: "user-defined", userDefined: { platformDiskID: "data", mountPath: "/var/my-data" } },
      ],
      snippets: [
        "networkd: { units: [{ name: 10-a.network, contents: x }] }\nstorage: { files: [{ path: /etc/hostname, append: true, contents: { inline: x } }] }",
      ],
    };
    const cluster: any = {
      name: "prod",
      inventory: "rack",
      dnsZone: "example.invalid",
      flatcarInstallBaseUrl: "http://127.0.0.1/flatcar",
      sshPublicKeys: SSH,
      waitForNodes: false,
      assetDir: "assets",
      bootOptions: QUICK,
      controlPlane: {
        members: [a, b],
        fencing: { credentials },
        disks: { e: 1 },
        diskSetup: [{ type: "etcd", etcd: { platformDiskID: "e" } }],
      },
      arbiter: { members: [arbiter] },
      workerPools: { general },
    };
    const project = new Project(lab.sandbox);
    const config = () => project.config({ inventories: { rack: { machines } }, cluster });
    assert.match(await config().fails(...UP), /fencing credential of node-1.*certificate/);
    assert.deepEqual(lab.events(a), []);
    project.env.NODE_EXTRA_CA_CERTS = join(lab.sandbox.dir, "pki/apiserver.crt");
    const shown = await config().passes("up", "--yes");
    assert.ok(await lab.exists(`${BMC}/machines/bmc-${a}`));

    for (const name of [a, b, arbiter, workers[0]!]) {
      const { text, config, files, kubeadm } = ignitionOn(name);
      assert.equal(run(["ignition-validate", "-"], text), "", name);
      const units = config.systemd.units.filter((unit: any) => unit.contents);
      const root = unpack({ ...files, ...Object.fromEntries(units.map((unit: any) => [unit.name, unit.contents])) });
      // kubeadm takes no loopback address for a node's, and dials none here.
      const routable = unpack({ "config.yaml": files["/etc/kubeadm/config.yaml"]!.replaceAll("127.1.", "192.0.") });
      run(["kubeadm", "config", "validate", "--config", join(routable, "config.yaml")]);
      run(["sh", "-n", join(root, "etc/kubeadm/bootstrap.sh")]);
      assert.equal(
        run(["systemd-analyze", "verify", "--man=no", ...units.map((unit: any) => `${join(root, unit.name)}`)]),
        "",
        name,
      );
      assert.deepEqual(
        [Boolean(kubeadm.InitConfiguration), "/etc/kubernetes/pki/ca.key" in files],
        [name === a, name !== workers[0]],
      );
    }
    const order = lab.sandbox
      .events()
      .filter(({ event }) => event === "action-start")
      .map(({ machine }) => machine);
    assert.deepEqual(order, [a, a, b, b, arbiter, arbiter, workers[0], workers[0]]);

    const { files, kubeadm } = ignitionOn(a);
    const calico = [
      {
        apiVersion: "v1",
        kind: "ConfigMap",
        metadata: { name: "calico-config", namespace: "kube-system" },
        data: { veth_mtu: "0" },
      },
      {
        apiVersion: "apps/v1",
        kind: "DaemonSet",
        metadata: { name: "calico-node", namespace: "kube-system" },
        spec: { template: { spec: { containers: [{ name: "calico-node", image: "kept" }] } } },
      },
    ];
    const addons = join(
      unpack({
        ...files,
        "/etc/kubeadm/addons/calico.yaml": calico.map((each) => JSON.stringify(each)).join("\n---\n"),
      }),
      "etc/kubeadm/addons",
    );
    assert.match(
      run(["kubectl", "kustomize", addons]),
      /veth_mtu: "1480"[^]*fencing-credentials-node-2[^]*10.2.0.0\/16[^]*image: kept/,
    );

    const stored = await Promise.all(
      ["hardware", "templates", "workflows"].map((kind) => lab.sandbox.api("GET", `${TINK}/${kind}`)),
    );
    assert.deepEqual(stored[2].items, []);
    const everything = [
      JSON.stringify(stored),
      shown,
      project.stateText(),
      JSON.stringify(await project.outputs()),
    ].join();
    for (const secret of [
      kubeadm.InitConfiguration.bootstrapTokens[0].token,
      "PRIVATE KEY",
      "client-key-data",
      credentials[0]!.password,
    ])
      assert.ok(!everything.includes(secret), secret);
    assert.equal(statSync(join(project.dir, "assets/auth/kubeconfig")).mode & 0o077, 0);
    const outputs = (await project.outputs()).cluster;
    assert.deepEqual(outputs.dnsRecords, [
      { name: "prod.example.invalid", type: "A", values: ["127.1.0.11", "127.1.0.12"] },
    ]);
    assert.deepEqual([Object.keys(outputs.nodes.general), outputs.succeeded], [[workers[0]], true]);
    await config().up("--expect-no-changes");

    const touched = async () => {
      const from = lab.sandbox.events().length;
      await config().passes("up", "--yes");
      return [
        ...new Set(
          lab.sandbox
            .events()
            .slice(from)
            .map(({ machine }) => machine),
        ),
      ].sort();
    };
    general.replicas = 3;
    assert.deepEqual(await touched(), workers.slice(1));
    assert.deepEqual(
      ignitionOn(workers[2]!).kubeadm.JoinConfiguration.discovery,
      ignitionOn(workers[0]!).kubeadm.JoinConfiguration.discovery,
    );
    general.replicas = 2;
    assert.deepEqual(await touched(), workers.slice(2));
    Object.assign(cluster, { networkMtu: 9000, certsValidityPeriodHours: 100, osChannel: "beta" });
    assert.deepEqual(await touched(), []);
    assert.equal((await project.outputs()).cluster.nodes.general[workers[0]!].outdated, true);

    cluster.controlPlane.overrides = { [a]: { revision: "2" } };
    assert.match(await config().fails("preview"), /must first be drained and removed from etcd.*kubectl drain node-1/);
    cluster.controlPlane.hooks = { before: ["true"] };
    assert.match(await config().fails("preview"), /networkMtu: takes effect only when the cluster is created/);
    delete cluster.networkMtu;
    assert.deepEqual(await touched(), [a]);
    assert.deepEqual(
      [Object.keys(ignitionOn(a).kubeadm), ignitionOn(a).files["/etc/kubernetes/pki/ca.key"]],
      [["JoinConfiguration"], files["/etc/kubernetes/pki/ca.key"]],
    );

    const kept = readFileSync(join(project.dir, "assets/auth/kubeconfig"), "utf8");
    await project.loseState();
    assert.match(await config().fails("preview"), /PKI is lost/);
    assert.match(await project.fails(...UP), /PKI is lost/);
    assert.deepEqual([readFileSync(join(project.dir, "assets/auth/kubeconfig"), "utf8"), installs(b)], [kept, 1]);
  });

  it("waits for nodes on a real API server that kubeadm's certificates start, and drains before a reinstall", async () => {
    const names = Array.from({ length: 4 }, () => lab.fresh());
    const [founder, second, third, worker] = names as [string, string, string, string];
    const address = (name: string) => `127.0.0.${100 + names.indexOf(name)}`;
    const machines = Object.fromEntries(
      names.map((name) => [
        name,
        lab.args(name, { interfaces: [{ mac: lab.args(name).interfaces[0].mac, ip: `${address(name)}/8` }] }),
      ]),
    );
    const [port, etcdPort, peerPort] = [await freePort(), await freePort(), await freePort()];
    const cluster: any = {
      name: "live",
      inventory: "rack",
      dnsZone: "example.invalid",
      flatcarInstallBaseUrl: "http://127.0.0.1/flatcar",
      sshPublicKeys: SSH,
      controlPlaneEndpoint: `127.0.0.1:${port}`,
      bootOptions: QUICK,
      controlPlane: { ipAddresses: [founder, second, third].map(address) },
      workerPools: { w: { members: [worker] } },
    };
    const project = new Project(lab.sandbox);
    const config = () => project.config({ inventories: { rack: { machines } }, cluster });
    // The last test's stack has a Template of this name.
    await lab.sandbox.api("DELETE", `${TINK}/templates/cluster-control-plane`).catch(() => undefined);
    const up = config().up();
    await Promise.race([up, eventually(() => lab.sandbox.files(founder)["/config.ign"], "the founder", 60_000)]);

    const root = unpack(ignitionOn(founder).files);
    const [pki, configFile] = [join(root, "etc/kubernetes/pki"), join(root, "etc/kubeadm/config.yaml")];
    // kubeadm refuses to advertise a loopback address. This one only goes into certificates.
    const advertised = readFileSync(configFile, "utf8").replace(/advertiseAddress: .*/, "advertiseAddress: 192.0.2.1");
    writeFileSync(
      configFile,
      advertised.replace("kind: ClusterConfiguration", `kind: ClusterConfiguration\ncertificatesDir: ${pki}`),
    );
    assert.match(
      run(["kubeadm", "init", "phase", "certs", "all", "--config", configFile]),
      /Using existing ca certificate authority[^]*Using the existing "sa" key/,
    );
    run(["kubeadm", "init", "phase", "kubeconfig", "super-admin", "--config", configFile, "--kubeconfig-dir", root]);
    const [clients, peers] = [`http://127.0.0.1:${etcdPort}`, `http://127.0.0.1:${peerPort}`];
    serve(
      "etcd",
      `--data-dir=${root}/etcd`,
      `--listen-client-urls=${clients}`,
      `--advertise-client-urls=${clients}`,
      `--listen-peer-urls=${peers}`,
    );
    serve(
      "kube-apiserver",
      `--etcd-servers=${clients}`,
      "--bind-address=127.0.0.1",
      "--advertise-address=127.0.0.1",
      `--secure-port=${port}`,
      "--endpoint-reconciler-type=none",
      `--tls-cert-file=${pki}/apiserver.crt`,
      `--tls-private-key-file=${pki}/apiserver.key`,
      `--client-ca-file=${pki}/ca.crt`,
      "--enable-bootstrap-token-auth",
      "--authorization-mode=RBAC",
      `--service-account-key-file=${pki}/sa.pub`,
      `--service-account-signing-key-file=${pki}/sa.key`,
      "--service-account-issuer=test",
      "--service-cluster-ip-range=10.3.0.0/24",
      "--disable-admission-plugins=ServiceAccount",
    );
    assert.match(readFileSync(join(root, "super-admin.conf"), "utf8"), /server: https:\/\/127.0.0.1:/);
    const admin = ["kubectl", "--kubeconfig", join(root, "super-admin.conf")];
    await eventually(() => attempt([...admin, "get", "namespace", "kube-public"]).status === 0, "the API server");
    run([
      "kubeadm",
      "init",
      "phase",
      "bootstrap-token",
      "--config",
      configFile,
      "--kubeconfig",
      join(root, "super-admin.conf"),
    ]);

    const register = (name: string, status: string) => {
      attempt([...admin, "create", "-f", "-"], JSON.stringify({ apiVersion: "v1", kind: "Node", metadata: { name } }));
      run([
        ...admin,
        "patch",
        "node",
        name,
        "--subresource=status",
        "-p",
        JSON.stringify({ status: { conditions: [{ type: "Ready", status }] } }),
      ]);
    };
    register(founder, "False");
    await new Promise((resolve) => setTimeout(resolve, 3000));
    for (const [index, name] of names.entries()) {
      await Promise.race([up, eventually(() => lab.sandbox.files(name)["/config.ign"], name)]);
      assert.deepEqual(names.slice(index + 1).flatMap(lab.events), [], "the next waits until this one is Ready");
      register(name, "True");
    }
    await up;

    writeFileSync(join(root, "output"), (await project.outputs("--show-secrets")).cluster.kubeconfig);
    assert.equal(
      run(["kubectl", "--kubeconfig", join(root, "output"), "get", "nodes", "-o", "name"])
        .trim()
        .split("\n").length,
      4,
    );
    const { token, caCertHashes, apiServerEndpoint } =
      ignitionOn(worker).kubeadm.JoinConfiguration.discovery.bootstrapToken;
    const asWorker = [
      "kubectl",
      "--kubeconfig=/dev/null",
      `--server=https://${apiServerEndpoint}`,
      `--certificate-authority=${pki}/ca.crt`,
      `--token=${token}`,
    ];
    assert.match(run([...asWorker, "auth", "whoami"]), /system:bootstrappers:kubeadm:default-node-token/);
    const published = parse(
      run([...admin, "-n", "kube-public", "get", "configmap", "cluster-info", "-o", "jsonpath={.data.kubeconfig}"]),
    );
    const key = new X509Certificate(
      Buffer.from(published.clusters[0].cluster["certificate-authority-data"], "base64"),
    ).publicKey.export({ type: "spki", format: "der" });
    assert.deepEqual(caCertHashes, [`sha256:${createHash("sha256").update(key).digest("hex")}`]);

    const pod = {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "p", namespace: "default" },
      spec: { nodeName: worker, terminationGracePeriodSeconds: 0, containers: [{ name: "c", image: "c" }] },
    };
    run([...admin, "create", "-f", "-"], JSON.stringify(pod));
    const reinstall = async (name: string) => {
      const again = config().up();
      await Promise.race([again, eventually(() => installs(name) === 2, "the reinstall")]);
      assert.doesNotMatch(run([...admin, "get", "nodes,pods", "-o", "name"]), new RegExp(`${name}\\b|pod/`));
      register(name, "True");
      await again;
    };
    cluster.workerPools.w.revision = "2";
    await reinstall(worker);

    cluster.controlPlane = { ipAddresses: [address(founder)] };
    assert.match(await config().fails("preview"), /would lose etcd's quorum/);
    cluster.controlPlane = {
      ipAddresses: [founder, second, third].map(address),
      overrides: { [founder]: { revision: "2" } },
    };
    assert.match(await config().fails(...UP), /etcd cannot be reached.*kubeadm reset.*power was left alone/);
    assert.equal(installs(founder), 1);
    cluster.controlPlane.hooks = { before: [...admin, "delete", "node", founder] };
    await reinstall(founder);
    assert.deepEqual(Object.keys(ignitionOn(founder).kubeadm), ["JoinConfiguration"]);

    cluster.workerPools = {};
    await config().up("--refresh");
    assert.deepEqual([attempt([...admin, "get", "node", worker]).status, lab.sandbox.power(worker)], [1, "off"]);
    await project.passes("destroy", "--yes", "--skip-preview", "--refresh");
    assert.equal(lab.sandbox.power(founder), "off");
  });

  it("removes a member from a real etcd only while the rest have a quorum", async () => {
    const pki = await createPki(1);
    const root = unpack({ "pki/etcd/ca.crt": pki.etcdCa.cert, "pki/etcd/ca.key": pki.etcdCa.key });
    const kubeadm = {
      apiVersion: "kubeadm.k8s.io/v1beta4",
      kind: "ClusterConfiguration",
      kubernetesVersion: "v1.34.3",
      certificatesDir: `${root}/pki`,
    };
    const init = {
      apiVersion: kubeadm.apiVersion,
      kind: "InitConfiguration",
      localAPIEndpoint: { advertiseAddress: "192.0.2.1" },
    };
    writeFileSync(`${root}/config.yaml`, [init, kubeadm].map((each) => JSON.stringify(each)).join("\n---\n"));
    run(["kubeadm", "init", "phase", "certs", "etcd-server", "--config", `${root}/config.yaml`]);
    const members = await Promise.all(
      ["a", "b", "c"].map(async (name) => ({
        name,
        url: `https://127.0.0.1:${await freePort()}`,
        peer: `http://127.0.0.1:${await freePort()}`,
      })),
    );
    for (const { name, url, peer } of members) {
      serve(
        "etcd",
        `--name=${name}`,
        `--data-dir=${root}/${name}`,
        `--listen-client-urls=${url}`,
        `--advertise-client-urls=${url}`,
        `--listen-peer-urls=${peer}`,
        `--initial-advertise-peer-urls=${peer}`,
        `--initial-cluster=${members.map((each) => `${each.name}=${each.peer}`)}`,
        "--client-cert-auth",
        `--trusted-ca-file=${root}/pki/etcd/ca.crt`,
        `--cert-file=${root}/pki/etcd/server.crt`,
        `--key-file=${root}/pki/etcd/server.key`,
      );
    }
    const reach = () => eventually(() => Etcd.reach(pki, [members[0]!.url]), "etcd");
    await eventually(
      async () =>
        (await reach()).checkQuorumWithout("b").then(
          () => true,
          () => false,
        ),
      "three healthy members",
    );
    assert.equal(await Etcd.reach({ ...pki, etcdCa: await issue("CN=other", 1) }, [members[0]!.url]), undefined);
    servers.at(-1)!.kill("SIGKILL");
    await eventually(
      async () =>
        (await reach()).checkQuorumWithout("b").then(
          () => false,
          (error) => /lose its quorum/.test(error.message),
        ),
      "the refusal",
    );
    await eventually(
      async () =>
        (await reach()).checkQuorumWithout("c").then(
          () => true,
          () => false,
        ),
      "a leader",
    );
    await (await reach()).remove("c");
    await (await reach()).checkQuorumWithout("b");
  });
});
