rules:
  - {tool: send_certificate, when: "params.amount <= 100", then: allow, at_most: 1}
  - tool: book_reservation
    when: "sum(params.payment_methods.map(each, each.amount)) > 1000"
    then: ask
    category: large_booking
    reason: The payments sum to over $1,000.
routes:
  - {category: large_booking, approvals: 2}
