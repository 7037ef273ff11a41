rules:
  - id: large-refund
    effect: require-approval
    capability: refund_order
    when: input.total > context.facts.approvalLimit
    reason: A manager approves refunds above the limit.
