"""What no local audit can show, and the witness that would close each gap."""

BEYOND_ANY_AUDIT = (
    "That the ledger was not rebuilt whole or backdated. Witness: an RFC 3161 timestamp, or a public copy of its head.",
    "That no last entries were cut off with their files. Witness: each head posted to a public append-only log.",
    "That the data came after the lock and were not invented; a timestamp shows only that the plan existed. "
    "Witness: a seed taken from a later public randomness beacon, and independent re-sampling.",
    "That no unit was deleted and sampled again before its digest was recorded. Witness: independent replication.",
    "That nobody opened the rollout files early: blind means no recorded look. Witness: a data custodian.",
    "That no problem is a paraphrase of another, or was tuned on in private. Witness: independent replication.",
    "What a remote server really loaded. Witness: independent replication.",
    "That no other study was run. Witness: a public registry under the authors' names, or a Registered Report.",
)
