import { connection } from 'next/server';
import { locks } from '../lib/locks';

export default async function Page() {
  // Without this, Next.js would render the page once, during the build.
  await connection();
  const busy = await locks.getLock('example:goods:001').isLocked();
  return <p>{busy ? 'An order is being placed' : 'Ready for orders'}</p>;
}
