steps:
  - id: find
    skill: order_status
    arguments: {order_id: {$from: input/order_id}}
  - id: check
    skill: check_cancellable
    arguments: {order_id: {$from: find/order_id}}
  - id: cancel
    skill: cancel_order
    arguments: {order_id: {$from: check/order_id}}
output:
  item: {$from: find/item}
  status: {$from: cancel/status}
