# For the router. An intent that opens a flow in booking.co goes there without being listed.
nlu:
  - intent: book a table
    examples: |
      - I'd like to book a table
      - Can I make a reservation?
      - Do you have a table free tonight?
      - Reserve a table for us, please
      - We want to come for dinner on Saturday
  - intent: ask opening hours
    examples: |
      - When are you open?
      - What time do you close?
      - Are you open on Sundays?
      - What are your opening hours?
  - intent: cancel
    examples: |
      - Never mind
      - Cancel that
      - Forget the booking
  - intent: chat
    examples: |
      - Hello!
      - What wine goes with fish?
      - What is a risotto?
      - Tell me a joke
      - Thanks a lot
      - How do I make pasta?
