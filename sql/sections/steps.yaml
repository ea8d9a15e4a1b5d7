from: user_day
figures:
  days: {sql: "nullif(count(steps), 0)", meaning: days with steps}
  total: {sql: sum(steps), unit: steps, meaning: steps}
  dailyMean: {sql: avg(steps), unit: steps, meaning: steps on a day with steps}
  change: {meaning: change of that mean since the period before}
  max: {sql: max(steps), unit: steps, meaning: most steps on a day}
  maxDay: {sql: "day_of(max(achievement(steps, day)))", type: date, meaning: the first day with that many}
  goal: {unit: steps, meaning: the step goal when the period was first published}
  goalDays: {meaning: days that reached it}
  distanceM: {sql: sum(distance_m), unit: m, meaning: "distance, metres"}
  daily: {meaning: steps of each day from the first}
main: dailyMean
better: higher
daily: steps
built_in:
  category: step
  days: days
  files: [period/goal]
  # The goal is fixed even in a period without steps.
  internal:
    _goal: {type: whole}
