import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { request } from "node:https";
import { AddressInfo } from "node:net";
import { join } from "node:path";
import { parse } from "yaml";
import { ALL_BOOT, eventually, NETBOOT, steps, TINK, useSandbox } from "../support/sandbox";
import { Killed, Stack } from "../support/stack";

describe("a run that is disturbed", () => {
  const lab = useSandbox({ machines: 50, actionTime: 100 });
  const programFor = (name: string, workflow: object) => ({
    hardware: { [name]: lab.args(name) },
    templates: { [name]: steps("one", "two") },
    workflows: { w: { hardware: name, template: name, ...workflow } },
  });

  it("is resumed after a kill at each of its writes", async () => {
    const attempt = async (killAfter: number) => {
      const name = lab.fresh();
      const stack = new Stack(lab.sandbox.kubeconfig);
      const program = programFor(name, { bootOptions: killAfter > 11 ? ALL_BOOT : NETBOOT });
      await stack.up({ ...program, workflows: {} });
      await assert.rejects(stack.up(program, { killAfter }), Killed);
      const result = (await stack.up(program)).w![name]!;
      assert.ok(result.succeeded, `after ${killAfter} writes: ${result.error}`);
      assert.deepEqual(lab.actions(name), ["one", "two"]);
      assert.equal(lab.events(name).filter((event) => event === "power-on").length, killAfter > 11 ? 2 : 1);
      assert.ok(!lab.events(name).includes("action-cut"));
      assert.deepEqual(
        [await lab.netbootOpen(name), await lab.jobs(name), (await lab.workflows(name)).length],
        [false, [], 1],
      );
      assert.equal((await lab.record(name)).run, undefined);
    };
    await Promise.all(Array.from({ length: 14 }, (_, writes) => attempt(writes + 0.5)));
  });

  it("is closed by destroy after its first run was killed", async () => {
    const name = lab.fresh();
    await new Stack(lab.sandbox.kubeconfig).up({ ...programFor(name, {}), workflows: {} });
    await lab.sandbox.fault(name, "action-hangs");
    const stack = new Stack(lab.sandbox.kubeconfig);
    const { workflows } = programFor(name, { bootOptions: NETBOOT });
    await assert.rejects(stack.up({ workflows }, { killWhen: () => lab.actions(name).length }), Killed);
    assert.equal(await lab.netbootOpen(name), true);
    await stack.destroy();
    assert.deepEqual(
      [await lab.netbootOpen(name), await lab.workflows(name), await lab.jobs(name), await lab.record(name)],
      [false, [], [], null],
    );
  });

  it("says in the preview what follows a resumed run, and switches nothing for one that never began", async () => {
    const name = await lab.inInstaller();
    const stack = new Stack(lab.sandbox.kubeconfig);
    await stack.up(programFor(name, { revision: "1" }));
    const events = lab.events(name);
    await assert.rejects(stack.up(programFor(name, { revision: "2", bootOptions: NETBOOT }), { killAfter: 4 }), Killed);
    assert.equal((await lab.record(name)).run.power, "cycled");
    assert.ok((await stack.up(programFor(name, { revision: "1" }))).w![name]!.succeeded);
    assert.deepEqual([lab.events(name), await lab.netbootOpen(name)], [events, false]);

    await assert.rejects(
      stack.up(programFor(name, { revision: "2" }), { killWhen: () => lab.actions(name).length > 2 }),
      Killed,
    );
    await stack.up(programFor(name, { revision: "1" }), { preview: true });
    assert.match(stack.messages.join("\n"), /will resume[^]*will be reinstalled/);
  });

  it("does not report success for a Workflow that is deleted under it", async () => {
    const name = await lab.inInstaller();
    await lab.sandbox.fault(name, "action-hangs");
    const running = new Stack(lab.sandbox.kubeconfig).up(programFor(name, {}));
    await eventually(() => lab.actions(name).length, "the first action");
    await lab.sandbox.api("DELETE", `${TINK}/workflows/${(await lab.workflows(name))[0].metadata.name}`);
    assert.match((await running).w![name]!.error!, /deleted before its result was seen/);
  });

  it("rides out throttling, lost answers, conflicts, expired watches and expired tokens", async () => {
    const { clusters, users } = parse(readFileSync(lab.sandbox.kubeconfig, "utf8"));
    const seen = { requests: 0, throttled: 0, lost: 0, expiredWatches: 0, expiredTokens: 0 };
    const tokenFile = join(lab.sandbox.dir, "token");
    const issue = () => writeFileSync(tokenFile, `token-${seen.requests}`);
    issue();
    const proxy = createServer((incoming, answer) => {
      const count = ++seen.requests;
      if (count % 15 === 0) issue();
      const refuse = (code: number, why: keyof typeof seen) => void (seen[why]++, answer.writeHead(code).end("{}"));
      if (incoming.headers.authorization !== `Bearer ${readFileSync(tokenFile, "utf8")}`)
        return refuse(401, "expiredTokens");
      if (count % 5 === 0) return refuse(429, "throttled");
      const headers = { ...incoming.headers, authorization: `Bearer ${users[0].user.token}` };
      const upstream = request(
        clusters[0].cluster.server + incoming.url,
        { method: incoming.method, headers, rejectUnauthorized: false },
        (response) => {
          if (incoming.method !== "GET" && count % 3 === 0)
            return void (seen.lost++, response.resume(), answer.destroy());
          response.pipe(answer.writeHead(response.statusCode!));
          if (!incoming.url!.includes("watch=true")) return;
          answer.flushHeaders();
          setTimeout(() => {
            response.unpipe(answer).destroy();
            seen.expiredWatches++;
            answer.end(
              `${JSON.stringify({ type: "ERROR", object: { code: 410, message: "too old resource version" } })}\n`,
            );
          }, 700);
        },
      );
      incoming.pipe(upstream.on("error", () => answer.destroy()));
    });
    await new Promise<void>((resolve) => proxy.listen(0, "127.0.0.1", resolve));
    const script = `printf '{"status":{"token":"%s","expirationTimestamp":"2999-01-01T00:00:00Z"}}' "$(cat "$0")"`;
    const kubeconfig = JSON.stringify({
      clusters: [
        {
          name: "c",
          cluster: {
            server: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`,
            "insecure-skip-tls-verify": true,
          },
        },
      ],
      users: [{ name: "u", user: { exec: { command: "sh", args: ["-c", script, tokenFile] } } }],
      contexts: [{ name: "c", context: { cluster: "c", user: "u" } }],
      "current-context": "c",
    });
    const name = lab.fresh();
    const meddle = () =>
      lab.sandbox
        .api("PATCH", `${TINK}/hardware/${name}`, { metadata: { labels: { tick: `${Date.now()}` } } })
        .catch(() => undefined);
    const meddler = setInterval(meddle, 400);
    try {
      const result = (await new Stack(kubeconfig).up(programFor(name, { bootOptions: ALL_BOOT }))).w![name]!;
      assert.ok(result.succeeded, result.error);
    } finally {
      clearInterval(meddler);
      proxy.close().closeAllConnections();
    }
    assert.deepEqual(
      [lab.actions(name), await lab.netbootOpen(name), await lab.jobs(name)],
      [["one", "two"], false, []],
    );
    assert.ok(
      Object.values(seen).every((count) => count > 0),
      JSON.stringify(seen),
    );
  });

  it("makes no request while it waits, and rides out a restart of the API server", async () => {
    const name = await lab.inInstaller();
    await lab.sandbox.fault(name, "action-hangs");
    const stack = new Stack(lab.sandbox.kubeconfig);
    const running = stack.up(programFor(name, { bootOptions: { toggleAllowNetboot: true } }));
    await eventually(
      async () => (await lab.record(name).catch(() => null))?.run?.step === "install",
      "the first action",
    );
    const requests = stack.requests.length;
    await new Promise((resolve) => setTimeout(resolve, 1000));
    assert.equal(stack.requests.length, requests);
    await lab.sandbox.stopProcess("kube-apiserver");
    await lab.sandbox.startProcess("kube-apiserver");
    await lab.sandbox.fault(name, "none");
    const result = (await running).w![name]!;
    assert.ok(result.succeeded, result.error);
    assert.deepEqual([lab.actions(name), await lab.netbootOpen(name)], [["one", "two"], false]);
  });

  it("says so when the controller is to drive and has no rights on BMC Jobs", async function () {
    if (process.env.TINKERBELL_BINARY) this.skip();
    const name = lab.fresh();
    const path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/tink-manager-role";
    const { rules } = await lab.sandbox.api("GET", path);
    await lab.sandbox.api("PATCH", path, { rules: rules.filter(({ resources }: any) => !resources.includes("jobs")) });
    const workflow = { bootOptions: NETBOOT, drivenBy: "controller", timeouts: { boot: "3s" } };
    const result = (await new Stack(lab.sandbox.kubeconfig).up(programFor(name, workflow))).w![name]!;
    assert.match(result.error!, /has made no BMC Job.*TinkerbellUpgrade/);
    assert.deepEqual([lab.events(name), await lab.netbootOpen(name), await lab.workflows(name)], [[], false, []]);
  });

  for (const [program, message] of [
    ["rufio", /Rufio has not picked up/],
    ["tink-controller", /controller has not rendered/],
  ] as const) {
    it(`says so when ${program} is not running`, async function () {
      if (process.env.TINKERBELL_BINARY) this.skip();
      const name = lab.fresh();
      await lab.sandbox.stopProcess(program);
      const timeouts = program === "rufio" ? { bmc: "2s" } : { boot: "2s" };
      const result = (await new Stack(lab.sandbox.kubeconfig).up(programFor(name, { bootOptions: NETBOOT, timeouts })))
        .w![name]!;
      assert.match(result.error!, message);
      assert.deepEqual([lab.events(name), await lab.netbootOpen(name), await lab.workflows(name)], [[], false, []]);
    });
  }
});
