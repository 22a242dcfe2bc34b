import {
  Box3,
  Color,
  DirectionalLight,
  Group,
  HemisphereLight,
  OrthographicCamera,
  Raycaster,
  Scene,
  Vector2,
  Vector3,
  WebGLRenderer,
} from "three";
import type { Row } from "../api";
import { colour, onLook, stillness } from "../ui/look";
import { Figure } from "./figure";
import { furnish, opposite } from "./room";
import { placeTags } from "./tags";

/** Draws the office, at most 30 times a second, and only while it can be seen. Throws without WebGL. */
export class Stage {
  private renderer: WebGLRenderer;
  private scene = new Scene();
  private camera = new OrthographicCamera();
  private sun = new DirectionalLight("#fff1dc");
  private air = new HemisphereLight("#fff", "#c9b59c");
  private room: ReturnType<typeof furnish>;
  private figures: Figure[];
  private leaving = new AbortController();
  private watcher: IntersectionObserver;
  private inView = true;
  private frame = 0;
  private last = 0;

  /** `tags` holds an element for each name, which is kept above that agent's head. */
  constructor(
    private canvas: HTMLCanvasElement,
    private tags: HTMLElement,
    private names: string[],
  ) {
    this.renderer = new WebGLRenderer({ canvas, antialias: true, alpha: true, powerPreference: "low-power" });
    this.renderer.shadowMap.enabled = true;
    const all = new Group();
    this.room = furnish(all, names);
    this.figures = names.map((name) => new Figure(all, name));
    this.scene.add(all, this.sun, this.sun.target, this.air);
    this.aim();
    this.watcher = new IntersectionObserver((entries) => {
      this.inView = entries.at(-1)?.isIntersecting ?? true;
      this.wake();
    });
    this.watcher.observe(canvas);
    document.addEventListener("visibilitychange", () => this.wake(), { signal: this.leaving.signal });
    onLook(canvas, () => this.measure(), this.leaving.signal);
  }

  close() {
    this.leaving.abort();
    this.watcher.disconnect();
    cancelAnimationFrame(this.frame);
    this.renderer.dispose();
    this.renderer.forceContextLoss();
  }

  direct(team: Row<"kanban.activity">[]) {
    const { places } = this.room;
    for (const { profile, state, to } of team) {
      const number = this.names.indexOf(profile);
      const [place, other] = [places[number], this.names.indexOf(to ?? "")];
      if (!place) continue;
      place.lamp.visible = state === "working";
      const partner = team.find((one) => one.profile === to && one.state === "talking");
      const speaker = team.find((one) => one.state === "talking" && one.to === profile);
      // Whoever is spoken to walks over, unless it is busy. Of two who both talk, the later one does.
      const host = state === "resting" ? speaker : other < number ? partner : undefined;
      const there = host && places[this.names.indexOf(host.profile)]?.talking;
      this.figures[number]?.send(there ? "talking" : state, there ? opposite(there) : place[state]);
    }
    this.wake();
  }

  /** The name of the agent under the pointer. */
  under({ offsetX, offsetY }: MouseEvent) {
    const [ray, { clientWidth, clientHeight }] = [new Raycaster(), this.canvas];
    ray.setFromCamera(
      new Vector2((2 * offsetX) / clientWidth - 1, 1 - (2 * offsetY) / clientHeight),
      this.camera,
    );
    return this.names[this.figures.findIndex((figure) => ray.intersectObject(figure.root).length)];
  }

  private aim() {
    const { camera, sun, room } = this;
    const middle = room.bounds.getCenter(new Vector3());
    const reach = room.bounds.max.length() / 2 + 1;
    camera.position.set(15, 23, 42).add(middle);
    camera.lookAt(middle);
    camera.updateMatrixWorld();
    sun.position.set(-4, 22, 14).add(middle);
    sun.target.position.copy(middle);
    sun.castShadow = true;
    sun.shadow.mapSize.set(1024, 1024);
    Object.assign(sun.shadow, { normalBias: 0.05, radius: 2, intensity: 0.7 });
    Object.assign(sun.shadow.camera, { left: -reach, right: reach, top: reach, bottom: -reach });
  }

  private measure() {
    const { camera, canvas, room } = this;
    const [width, height] = [canvas.clientWidth || 1, canvas.clientHeight || 1];
    const seen = new Box3().copy(room.bounds).applyMatrix4(camera.matrixWorldInverse).max;
    const unit = Math.max((seen.x * 1.04) / width, (seen.y * 1.02) / height);
    Object.assign(camera, {
      left: -width * unit,
      right: width * unit,
      top: height * unit,
      bottom: -height * unit,
    });
    camera.updateProjectionMatrix();
    this.renderer.setPixelRatio(Math.min(devicePixelRatio, 2));
    this.renderer.setSize(width, height, false);
    const night = new Color(colour(canvas, "ground")).r < 0.5;
    [this.air.intensity, this.sun.intensity] = night ? [1.15, 1.35] : [2.1, 1.5];
    this.air.color.set(night ? "#cfcaf5" : "#fff");
    this.sun.color.set(night ? "#ffd7a8" : "#fff1dc");
    for (const pane of room.panes) pane.material.emissive.set(night ? "#232c55" : "#bfe2f7");
    this.wake();
  }

  private wake() {
    if (!this.inView || document.hidden) return;
    this.frame ||= requestAnimationFrame((now) => {
      this.frame = 0;
      if (stillness.matches) return this.draw(0, Number.POSITIVE_INFINITY);
      this.wake();
      if (now - this.last < 30) return;
      this.draw(now / 1000, (now - this.last) / 1000);
      this.last = now;
    });
  }

  private draw(time: number, passed: number) {
    this.room.flames.forEach((flame, number) => {
      flame.scale.y = 1 + 0.16 * Math.sin(time * (6 + number) + number);
    });
    const heads = this.figures.map((figure, number) => {
      figure.act(time + number, passed);
      const { x, y } = figure.root.position.clone().setY(2.15).project(this.camera);
      return { x: (0.5 + x / 2) * this.canvas.clientWidth, y: (0.5 - y / 2) * this.canvas.clientHeight };
    });
    placeTags([...this.tags.children] as HTMLElement[], heads, this.canvas.clientWidth);
    this.renderer.render(this.scene, this.camera);
  }
}
