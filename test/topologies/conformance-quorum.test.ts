import { conformance } from '../conformance/suite';

conformance('quorum');
