<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE HealthData [
<!ATTLIST Broken date CDATA #IMPLIED
<!ELEMENT Record ((MetadataEntry)*)>>
]>
<HealthData locale="zh_CN">
 <Record type="HKQuantityTypeIdentifierStepCount" sourceName="Watch" unit="count" startDate="2026-01-10 23:30:00 +0200" endDate="2026-01-10 23:40:00 +0200" value="100"/>
 <Record type="HKQuantityTypeIdentifierStepCount" sourceName="Watch" unit="count" startDate="2026-01-10 23:45:00 +0200" endDate="2026-01-10 23:50:00 +0200" value="-1"/>
 <Record type="HKQuantityTypeIdentifierDistanceWalkingRunning" sourceName="Watch" unit="mi" startDate="2026-01-10 23:30:00 +0200" endDate="2026-01-10 23:39:00 +0200" value="0.05"/>
 <Record type="HKQuantityTypeIdentifierActiveEnergyBurned" sourceName="Watch" unit="kJ" startDate="2026-01-10 23:31:00 +0200" endDate="2026-01-10 23:32:00 +0200" value="41.84"/>
 <Record type="HKQuantityTypeIdentifierOxygenSaturation" sourceName="Watch" unit="%" startDate="2026-01-11 03:00:00 +0200" value="0.9"/>
 <Record type="HKQuantityTypeIdentifierOxygenSaturation" sourceName="Watch" unit="%" startDate="2026-01-11 04:00:00 +0200" value="96"/>
 <Record type="HKQuantityTypeIdentifierHeartRate" sourceName="Watch" unit="count/min" startDate="2026-01-11 04:00:00 +0200" value="58"><MetadataEntry key="a" value="b"/></Record>
 <Record type="HKQuantityTypeIdentifierRestingHeartRate" sourceName="Watch" unit="count/min" startDate="2026-01-11 00:01:00 +0200" value="55"/>
 <Record type="HKCategoryTypeIdentifierSleepAnalysis" sourceName="Watch" startDate="2026-01-11 00:00:00 +0200" endDate="2026-01-11 07:00:00 +0200" value="HKCategoryValueSleepAnalysisAsleepCore"/>
 <Workout workoutActivityType="HKWorkoutActivityTypeRunning" totalDistance="5" totalDistanceUnit="km" sourceName="Watch" startDate="2026-01-11 10:00:00 +0200" endDate="2026-01-11 10:30:00 +0200"/>
 <Workout workoutActivityType="HKWorkoutActivityTypeCrossCountrySkiing" sourceName="Watch" startDate="2026-01-11 12:00:00 +0200" endDate="2026-01-11 13:00:00 +0200">
  <WorkoutStatistics type="HKQuantityTypeIdentifierDistanceCrossCountrySkiing" sum="8" unit="km"/>
  <WorkoutStatistics type="HKQuantityTypeIdentifierActiveEnergyBurned" sum="400" unit="Cal"/>
 </Workout>
</HealthData>
