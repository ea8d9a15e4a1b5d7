package render

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/text/language"

	"healthctl/internal/calendar"
	"healthctl/internal/layout"
)

// Language is one that the page speaks.
type Language string

// The languages.
const (
	English Language = "en"
	Chinese Language = "zh"
)

// Choose returns the first language that the page speaks among some wishes, each a locale or an Accept-Language header.
func Choose(wishes ...string) Language {
	for _, wish := range wishes {
		tags, _, _ := language.ParseAcceptLanguage(strings.ReplaceAll(wish, "_", "-"))
		for _, tag := range tags {
			if base, _ := tag.Base(); base.String() == string(Chinese) || base.String() == string(English) {
				return Language(base.String())
			}
		}
	}
	return English
}

// phrases has each text in English and in Chinese.
var phrases = map[string][2]string{
	"tag":         {"en", "zh-CN"},
	"language":    {"English", "中文"},
	"title":       {"Your week", "健康周报"},
	"revised":     {"Late data was added, so this report has been updated.", "有数据补传，本周报已更新。"},
	"footer":      {"This describes what your devices recorded. It is not medical advice.", "周报仅描述设备记录的数据，不构成医疗建议。"},
	"weeks":       {"Earlier weeks", "往期周报"},
	"latest":      {"Latest report", "最新周报"},
	"gone":        {"There is no report here", "没有找到周报"},
	"gone.advice": {"The link may have expired. Open the newest message in your app.", "链接可能已过期，请从应用内最新的消息打开。"},
	"busy":        {"Back in a moment", "请稍等片刻"},
	"busy.advice": {"Your report cannot be read just now. Please try again shortly.", "暂时无法读取周报，请稍后再试。"},
	"weekdays":    {"Mon Tue Wed Thu Fri Sat Sun", "周一 周二 周三 周四 周五 周六 周日"},
	"none":        {"no data", "无数据"},
	"up":          {"%s more than last week", "比上周多 %s"},
	"down":        {"%s less than last week", "比上周少 %s"},
	"fewer":       {"%s fewer than last week", "比上周少 %s"},
	"same":        {"The same as last week", "与上周持平"},
	"h":           {"h", "小时"},
	"min":         {"min", "分钟"},
	"m":           {"min", "分"},
	"km":          {"km", "公里"},
	"kcal":        {"kcal", "千卡"},
	"bpm":         {"bpm", "次/分"},
	"steps":       {"steps", "步"},
	"times":       {"", "次"},
	"of seven":    {"/ 7 days", "/ 7 天"},

	"ring.step":      {"Steps a day", "日均步数"},
	"ring.sleep":     {"Sleep a night", "平均睡眠"},
	"ring.exercise":  {"Active time", "活动时长"},
	"step":           {"Steps", "步数"},
	"step.mean":      {"a day, on average", "日均步数"},
	"step.goal":      {"Goal %s", "目标 %s"},
	"step.total":     {"This week", "本周总计"},
	"step.goalDays":  {"Goal reached", "达标天数"},
	"step.distance":  {"Distance", "距离"},
	"step.place":     {"You walked more than %d%% of people", "步数超过了 %d%% 的人"},
	"sleep":          {"Sleep", "睡眠"},
	"sleep.mean":     {"asleep, on average", "平均睡眠时长"},
	"sleep.place":    {"You slept longer than %d%% of people", "睡眠时长超过了 %d%% 的人"},
	"sleep.night":    {"%s to %s, %s asleep", "%s 至 %s，睡眠 %s"},
	"sleep.shares":   {"Each bar runs from bedtime to waking, and shows the stages’ shares.", "每一条从入睡到醒来，颜色表示各阶段的占比。"},
	"sleep.bedtime":  {"Bedtime", "入睡"},
	"sleep.wake":     {"Waking", "醒来"},
	"sleep.inBed":    {"In bed", "卧床时长"},
	"sleep.ratio":    {"Efficiency", "睡眠效率"},
	"sleep.regular":  {"Regularity", "规律性"},
	"sleep.shift":    {"Weekend shift", "周末作息差"},
	"sleep.naps":     {"Naps (%d)", "小睡 %d 次"},
	"deep":           {"Deep", "深睡"},
	"light":          {"Light", "浅睡"},
	"rem":            {"REM", "快速眼动"},
	"exercise":       {"Exercise", "运动"},
	"exercise.total": {"active this week", "本周活动时长"},
	"exercise.guide": {"WHO advises 150 minutes a week", "世卫组织建议每周 150 分钟"},
	"exercise.met":   {"You reached the 150 minutes that WHO advises", "已达到世卫组织建议的 150 分钟"},
	"exercise.place": {"You were more active than %d%% of people", "活动时长超过了 %d%% 的人"},
	"exercise.count": {"Workouts", "锻炼次数"},
	"exercise.time":  {"Workout time", "锻炼时长"},
	"exercise.long":  {"Longest", "单次最长"},
	"exercise.kcal":  {"Energy", "消耗"},
	"exercise.top":   {"Mostly", "最常进行"},
	"type.run":       {"Running", "跑步"},
	"type.walk":      {"Walking", "步行"},
	"type.cycle":     {"Cycling", "骑行"},
	"type.swim":      {"Swimming", "游泳"},
	"type.yoga":      {"Yoga", "瑜伽"},
	"body":           {"Body", "身体"},
	"body.resting":   {"Resting heart rate", "静息心率"},
	"body.higher":    {"%d above last week", "比上周高 %d"},
	"body.lower":     {"%d below last week", "比上周低 %d"},
	"body.max":       {"Highest heart rate", "最高心率"},
	"body.oxygen":    {"Blood oxygen", "平均血氧"},
	"body.lowest":    {"Lowest %d%%", "最低 %d%%"},
	"body.snore":     {"Snoring a night", "每晚打鼾"},
	"body.nights":    {"On %d of 7 nights", "本周 %d 晚"},
	"body.active":    {"Active energy a day", "日均活动消耗"},
	"body.total":     {"Total energy a day", "日均总消耗"},
	"you":            {"You", "你"},
	"median":         {"Median %s", "中位数 %s"},
	"rank":           {"No. %s of %s", "第 %s 名，共 %s 人"},
	"among":          {"Among %s people", "共 %s 人"},
	"bests":          {"Personal bests", "个人最佳"},
	"best.new":       {"New", "新纪录"},
	"best.day":       {"Steps in a day", "单日步数"},
	"best.week":      {"Steps in a week", "单周步数"},
	"best.workout":   {"Longest workout", "最长锻炼"},
	"best.run":       {"Longest run", "最远跑步"},
}

// words speaks one language.
type words struct{ Language }

// T returns a phrase with its values; empty if there is no such phrase.
func (w words) T(key string, values ...any) string {
	phrase := phrases[key][0]
	if w.Language == Chinese {
		phrase = phrases[key][1]
	}
	if len(values) == 0 {
		return phrase
	}
	return fmt.Sprintf(phrase, values...)
}

func (w words) weekday(i int) string { return strings.Fields(w.T("weekdays"))[i] }

func (w words) date(d calendar.Day, withYear bool) string {
	layouts := map[Language][2]string{English: {"2 Jan", "2 Jan 2006"}, Chinese: {"1月2日", "2006年1月2日"}}[w.Language]
	if withYear {
		return d.Start().Time().Format(layouts[1])
	}
	return d.Start().Time().Format(layouts[0])
}

func (w words) dates(week calendar.Week, withYear bool) string {
	return w.date(week.Monday(), withYear && w.Language == Chinese) + " – " + w.date(week.Sunday(), withYear && w.Language == English)
}

// amount is numbers with their units, which are set smaller.
type amount []struct{ Number, Unit string }

func (a amount) String() string {
	var parts []string
	for _, part := range a {
		parts = append(parts, strings.TrimSpace(part.Number+" "+part.Unit))
	}
	return strings.Join(parts, " ")
}

// counting returns what spells a whole number with a unit.
func (w words) counting(unit string) func(int64) amount {
	return func(n int64) amount { return amount{{layout.Number(n), w.T(unit)}} }
}

func (w words) duration(minutes int64) amount {
	if minutes < 60 {
		return w.counting("min")(minutes)
	}
	return amount{{fmt.Sprint(minutes / 60), w.T("h")}, {fmt.Sprint(minutes % 60), w.T("m")}}
}

func (w words) distance(metres int64) amount {
	return amount{{fmt.Sprintf("%.1f", float64(metres)/1000), w.T("km")}}
}

func (w words) workout(kind string) string { return cmp.Or(w.T("type."+kind), kind) }

// hours spells minutes as 7h05, which beside a row of clock times is not taken for one.
func hours(minutes int64) string { return fmt.Sprintf("%dh%02d", minutes/60, minutes%60) }
