import { assertNoLeaks, nodeBinary, startChild, startProxy, startSingle } from '../support';

const PASSWORD = 'a-secret-password';
const isScriptText = (trace) => trace.includes('redis.call') || trace.includes('redis.pcall');

describe.each([
  ['26', nodeBinary(26)],
  [process.versions.node, process.execPath],
])('on Node %s', (_version, execPath) => {
  test.each([
    ["a subscriber of ioredis's tracing channel", 'channel'],
    ['a wrapper of sendCommand', 'wrapper'],
    ["OpenTelemetry's instrumentation", 'opentelemetry'],
  ])('locks work under %s, through a script flush and a dropped connection', async (_title, agent) => {
    const deployment = await startSingle({ password: PASSWORD });
    const proxy = await startProxy(deployment.server);
    const traced = startChild(require.resolve('./traced-process.js'), {
      args: [agent, `redis://:${PASSWORD}@${proxy.host}:${proxy.port}`],
      execPath,
    });
    await traced.call('acquire');
    expect(await traced.call('compete', 10)).toBe(1);

    await deployment.admin.script('FLUSH');
    expect(await traced.call('compete', 10)).toBe(1);
    expect(await deployment.admin.info('errorstats')).toContain('NOSCRIPT');

    const dropped = proxy.loseNextReply(/evalsha/i);
    expect(await traced.call('compete', 10)).toBe(1);
    await dropped;
    await traced.call('release');

    const soFar = await traced.call('takeTraces');
    expect(soFar.filter((trace) => /^auth/i.test(trace))).not.toEqual([]);
    expect(soFar.filter((trace) => trace.includes(PASSWORD))).toEqual([]);

    expect(await traced.call('compete', 10)).toBe(1);
    const steady = await traced.call('takeTraces');
    expect(steady.filter((trace) => /^evalsha [\da-f]{40} .*lock:a/.test(trace)).length).toBeGreaterThan(10);
    expect(steady.filter(isScriptText)).toEqual([]);

    await traced.call('close');
    expect(traced.stderr).toBe('');
    await assertNoLeaks(deployment);
    await Promise.all([traced.kill(), proxy.stop(), deployment.stop()]);
  });
});
