import { conformance } from './suite';

conformance('quorum');
