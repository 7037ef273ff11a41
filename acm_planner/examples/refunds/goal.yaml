id: refund-order
intent: >-
  Assess the risk of the order. If the risk is high, escalate the order to the fraud team.
  Otherwise refund the order and email the customer.
constraints:
  maxTimeSeconds: 60
