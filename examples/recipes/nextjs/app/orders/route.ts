import { LockTimeoutError } from 'redis-baton';
import { locks } from '../../lib/locks';

export async function POST() {
  const lock = locks.getLock('example:goods:001');
  try {
    return Response.json(await lock.withLock(({ token }) => ({ token }), { waitMs: 500 }));
  } catch (error) {
    if (!(error instanceof LockTimeoutError)) throw error;
    return Response.json({ code: error.code }, { status: 503 });
  }
}
