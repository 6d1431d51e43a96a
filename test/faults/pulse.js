// Tells when this process was really running. SIGSTOP, a blocked event loop and a busy machine all look alike.
const { now } = require('./history');
const { WATCHDOG_MS } = require('./resources');

const TICK_MS = 5;
const STALL_MS = WATCHDOG_MS / 4;

/**
 * Each tick takes a whole turn of the event loop. `awakeAt` is three ticks back: a timer that was due
 * by then has run, and so has the immediate that it set.
 */
function startPulse({ onStall, onTick }) {
  const ticks = [now(), now(), now()];
  let stopped = false;
  const tick = () => {
    if (stopped) return;
    ticks.shift();
    ticks.push(now());
    if (ticks[2] - ticks[1] > STALL_MS) onStall(ticks[1]);
    onTick?.(ticks[0]);
    timer.refresh();
  };
  const timer = setTimeout(() => setImmediate(tick), TICK_MS).unref();
  return { awakeAt: () => ticks[0], stop: () => (stopped = true) };
}

module.exports = { startPulse };
