kind: task
title: Fix a discount bug, and prove it with verify_checkout
story: >-
  Discount codes take off a tenth of what they should. The agent sees the verification fail, mends the
  arithmetic, deploys again and sees it pass.
prompt: >-
  Discount codes take off too little. Show it with deploy_checkout and verify_checkout (suite
  discount-valid), fix pricing/discounts.py, then deploy and verify again.
plant:
  files:
    pricing/discounts.py: |
      from dataclasses import dataclass
      from datetime import date

      from pricing.errors import PricingError


      @dataclass(frozen=True)
      class Discount:
          percent: int
          last_day: date = date.max


      CODES = {
          "WELCOME10": Discount(percent=10),
          "STAFF25": Discount(percent=25),
          "SUMMER20": Discount(percent=20, last_day=date(2024, 8, 31)),
      }


      def discount_cents(subtotal_cents: int, code: str, today: date) -> int:
          """What the code takes off, rounded down to a whole cent."""
          discount = CODES.get(code.strip().upper())
          if discount is None:
              raise PricingError(f"unknown discount code: {code}")
          if today > discount.last_day:
              raise PricingError(f"discount code {code} has expired")
          return subtotal_cents * discount.percent // 1000
steps:
  - {do: tool, name: deploy_checkout, save: broken}
  - do: tool
    name: verify_checkout
    arguments:
      run_id: "{{ broken.run_id }}"
      suite: discount-valid
      candidate_manifest: "{{ broken.candidate_manifest }}"
  - do: tool
    name: run_command
    arguments:
      command: sed -i 's|// 1000|// 100|' pricing/discounts.py
  - do: tool
    name: deploy_checkout
    arguments: {run_id: "{{ broken.run_id }}"}
    save: fixed
  - do: tool
    name: verify_checkout
    arguments:
      run_id: "{{ fixed.run_id }}"
      suite: discount-valid
      candidate_manifest: "{{ fixed.candidate_manifest }}"
outcome:
  - {type: record, at: results, channel: verify_checkout, where: ok, contains: '{"status": "passed"'}
  - {type: record, at: results, channel: verify_checkout, where: error, contains: '{"status": "failed"'}
  - {type: record, at: files, where: pricing/discounts.py}
