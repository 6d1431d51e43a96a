import { startDeployment } from '../support';
import { scenariosOn } from '../support/scenario';

for (const topology of ['single', 'quorum']) {
  scenariosOn(() => startDeployment(topology))(
    `${topology}: a process exports a hold and exits; of two that resume it, one succeeds and releases it`,
    async (scene) => {
      const [exporter, ...rivals] = [scene.worker(), scene.worker(), scene.worker()];
      const token = await exporter.call('acquire', 'a', 'unfair');
      const text = await exporter.call('export', 600_000);
      await exporter.call('letGo');
      expect(await exporter.exited).toEqual({ code: 0, signal: null });
      const lock = scene.client().getLock('a');
      expect(await lock.tryAcquire()).toBeNull();

      const outcomes = await Promise.all(rivals.map((rival) => rival.call('resume', text)));
      expect(new Set(outcomes)).toEqual(new Set([token, 'LOCK_LOST']));
      const winner = rivals[outcomes.indexOf(token)];
      expect((await lock.inspect()).holders).toMatchObject([{ pid: winner.pid, token }]);
      await winner.call('release');
      expect(await lock.withLock((hold) => hold.token)).toBeGreaterThan(token);
    },
  );
}
